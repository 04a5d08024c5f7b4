"""Finding patterns inside other patterns: one item apart, or any number."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
