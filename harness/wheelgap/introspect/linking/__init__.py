"""Which shared libraries a file or a process gets from the loader."""
