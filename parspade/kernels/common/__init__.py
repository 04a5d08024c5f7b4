"""What kernels of several stages use."""
