"""Immune classifiers."""
