"""Compiled loops, which do no I/O. Each folder but `common` is compiled as one unit."""
