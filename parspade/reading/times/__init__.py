"""From a column of times to ticks."""
