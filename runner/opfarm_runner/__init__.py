"""Calls one kernel, inside the framework's own interpreter (Python 3.9 or later)."""
