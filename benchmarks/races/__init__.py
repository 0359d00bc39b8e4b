"""One module for each table of the benchmarks. Its docstring is the table's title."""
