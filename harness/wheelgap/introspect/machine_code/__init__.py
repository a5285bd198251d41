"""Static analysis of one ELF file's code and symbols. `parts` is the way in."""
