"""Kernels that order, spell and write a large result."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
