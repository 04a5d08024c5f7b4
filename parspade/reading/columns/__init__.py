"""From a table's columns to customers and items."""
