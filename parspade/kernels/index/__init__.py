"""Kernels that turn rows into blocks, and back."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
