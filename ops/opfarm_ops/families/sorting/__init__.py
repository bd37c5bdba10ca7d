"""Ops that order, rank or look up elements."""
