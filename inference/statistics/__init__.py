"""Sufficient statistics. Each has an associative ``merge``."""
