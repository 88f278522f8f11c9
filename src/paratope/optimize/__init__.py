"""Immune optimisers: of functions within bounds, and of tours."""
