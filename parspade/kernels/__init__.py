"""Compiled loops. They do no I/O."""
