"""From a file's bytes, or a frame, to columns: one module for each format."""
