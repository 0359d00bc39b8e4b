"""The posterior of a language model."""
