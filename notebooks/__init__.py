"""The notebooks, and the command that runs them."""
