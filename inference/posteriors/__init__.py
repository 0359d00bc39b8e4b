"""The posterior of each model."""
