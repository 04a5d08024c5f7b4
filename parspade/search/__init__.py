"""Counting classes: planning walks over the idlists, running them, and merging what they find."""
