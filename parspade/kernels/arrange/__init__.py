"""Kernels that put nodes in a Tree's order."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
