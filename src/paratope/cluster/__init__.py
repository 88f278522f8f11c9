"""Immune clustering and pattern recognition."""
