"""The traversal of suffix classes."""
