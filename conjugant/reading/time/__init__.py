"""From dated rows to the positions and lags of a series."""
