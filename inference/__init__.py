"""Sufficient statistics, conjugate families, one posterior a model, and the check."""
