"""Choosing, ordering and spelling a tree's nodes, with numpy alone."""
