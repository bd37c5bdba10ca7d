"""Bugs that released kernels are known to have, and whether the farm finds each.

A bug's own call is made first, since some bugs live in one vector path and are absent on other
CPUs. Then its cell runs. Only a failing case that bears the bug's sign counts.
"""
