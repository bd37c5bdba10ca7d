"""Bugs planted in right kernels, and the share of them that the farm catches.

A catch is a case that passes without the bug and not with it. As a control, each cell must pass
with no bug planted. To plant another bug, add a function with `bugs.planted`.
"""

from benchmarks.planted import layouts, memory, sums, values

__all__ = ["layouts", "memory", "sums", "values"]  # importing them is what registers their bugs
