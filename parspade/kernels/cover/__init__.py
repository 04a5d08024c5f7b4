"""Finding patterns inside other patterns."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
