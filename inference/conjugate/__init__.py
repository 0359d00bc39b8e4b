"""The conjugate updates, each written once."""
