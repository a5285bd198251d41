"""Python and conda environments, made in the cache."""
