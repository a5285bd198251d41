"""Existing suites of benchmarks, for pytest-benchmark, pytest-codspeed and asv, as workloads."""
