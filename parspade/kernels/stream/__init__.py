"""The walk's layout for counting occurrences. As a unit of its own, only runs that count them compile it."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
