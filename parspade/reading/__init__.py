"""Event logs, in the forms that people have them, as rows of (customer, time, item)."""
