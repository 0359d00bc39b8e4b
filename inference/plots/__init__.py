"""Figures and HTML. They read marginals and labels alone, never the kind of model."""
