"""Observations as users hold them, turned into checked arrays."""
