"""The test that a walk for closed patterns calls by address, so that no other mine has to compile it."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
