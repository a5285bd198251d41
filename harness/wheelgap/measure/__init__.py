"""Data sets, the paired runner and its statistics."""
