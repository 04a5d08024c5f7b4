"""Kernels that put nodes in a Tree's order."""
