"""Memory for numpy's arrays: private up to a budget, and mapped scratch files after that."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
