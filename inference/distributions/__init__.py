"""The distributions of marginals and predictives."""
