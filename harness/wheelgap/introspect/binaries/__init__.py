"""Readers of one ELF file."""
