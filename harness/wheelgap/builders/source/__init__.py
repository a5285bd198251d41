"""The `source` route of any project: its own PEP 517 backend, run by conda-build."""
