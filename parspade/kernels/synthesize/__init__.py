"""The kernel of the Quest generator."""
