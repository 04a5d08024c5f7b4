"""The summary: the few patterns whose order is least likely to be chance."""
