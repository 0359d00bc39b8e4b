"""The NumPyro programs, their priors, and the reading of observations."""
