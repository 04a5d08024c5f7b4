"""Rules between patterns."""
