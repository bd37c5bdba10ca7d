"""Bugs that released kernels are known to have, and whether the farm finds each."""
