"""Kernels that turn text into rows."""
