"""Point estimates by gradient ascent."""
