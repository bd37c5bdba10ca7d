"""Ops whose output elements each depend on one element of each input."""
