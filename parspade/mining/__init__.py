"""A mine from start to end, and the other jobs that search afresh."""
