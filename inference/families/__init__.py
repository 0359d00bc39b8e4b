"""The distributions that posteriors and predictives are made of."""
