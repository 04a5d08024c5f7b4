"""Comparing cohorts of customers: which patterns differ between them, and how surely."""
