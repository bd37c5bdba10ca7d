"""Bugs planted in right kernels, and the share of them that the farm catches."""

from benchmarks.planted import layouts, sums, values

__all__ = ["layouts", "sums", "values"]  # importing them is what registers their bugs
