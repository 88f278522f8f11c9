"""Exact, compressed sets of detectors on strings."""
