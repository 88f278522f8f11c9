"""Distances, nearest cells and centres."""
