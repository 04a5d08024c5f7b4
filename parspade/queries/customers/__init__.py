"""Answers that read customers' histories."""
