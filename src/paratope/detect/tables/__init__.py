"""The default detector for tables."""
