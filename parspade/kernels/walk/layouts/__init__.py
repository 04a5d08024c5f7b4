"""The ways in which a class can hold its histories. `choice.py` says what each must provide."""
