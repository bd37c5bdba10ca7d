"""Bugs planted in right kernels, and the share of them that the farm catches."""

from benchmarks.planted import layouts, memory, sums, values

__all__ = ["layouts", "memory", "sums", "values"]  # importing them is what registers their bugs
