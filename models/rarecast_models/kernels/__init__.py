"""What numba kernels are built with."""
