"""A package, so that another one named `tests` cannot hide the cases from the benchmarks."""
