"""Measurements of speed and of the verdict. Run each as ``python -m benchmarks.<name>``."""
