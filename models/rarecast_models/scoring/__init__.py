"""Scorers: fitted models as plain arrays, and the kernels that run them."""
