"""From rows to blocks, for a mine and for an increment."""
