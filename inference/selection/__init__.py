"""Choosing among regressions by their evidence under the g-prior, and averaging over them."""
