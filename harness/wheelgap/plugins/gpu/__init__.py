"""NVIDIA's CUDA runtime and libraries, with a module for each topic."""
