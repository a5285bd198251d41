"""Scripts that talk to the CUDA driver, beside a wheel or in a process of their own."""
