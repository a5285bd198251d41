"""The processes that run a workload, and the files that each one sees."""
