"""An update from start to end, and ISM's two phases."""
