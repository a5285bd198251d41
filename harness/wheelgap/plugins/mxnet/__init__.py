"""Apache MXNet: its axes, routes, workloads, build features and run-time pins."""
