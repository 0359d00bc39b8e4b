"""What every layer stands on: errors, types, lazy imports, threads, limits and argument checks."""
