"""This machine and its processes: subprocesses, progress, stored records and safe text."""
