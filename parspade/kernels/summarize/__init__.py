"""Kernels of the summary. They work on a remainder: a copy of the log, from which patterns are taken out."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
