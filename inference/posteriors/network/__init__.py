"""The posterior of a Bayesian network, and questions to it."""
