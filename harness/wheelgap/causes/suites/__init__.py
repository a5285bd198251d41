"""Explains and bisects the benchmarks of a suite, with one search for all that share a cause."""
