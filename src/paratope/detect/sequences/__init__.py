"""The default detector for sequences of letters or tokens."""
