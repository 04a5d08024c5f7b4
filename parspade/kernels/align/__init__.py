"""The kernel that finds the steps which one batch repeats of others. Few runs need it."""

from parspade.kernels.native import kernels_of

__getattr__ = kernels_of(__name__)
