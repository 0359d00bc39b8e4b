"""Comparisons of groups: the best, differences and lifts."""
