"""What the numba kernels of every analysis share."""
