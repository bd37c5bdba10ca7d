"""Checks of memory. A script prints `heap`, `leaks` and `pools`, as it does `standalone`."""
