"""The walk's layout for gaps and windows. As a unit of its own, it is compiled only where it is needed."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
