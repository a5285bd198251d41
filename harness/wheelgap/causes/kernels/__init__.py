"""GPU profiles: read, captured and compared kernel by kernel."""
