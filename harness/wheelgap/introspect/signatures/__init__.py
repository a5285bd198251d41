"""How libraries are told by their bytes."""
