"""Kernels that turn rows into blocks, and back."""
