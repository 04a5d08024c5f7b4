"""The values that every stage shares. They do no I/O and need no kernel."""
