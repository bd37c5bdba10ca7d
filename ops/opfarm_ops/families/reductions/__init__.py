"""Reductions and scans: ops that fold the slices along some axes."""
