"""Ops that make tensors: fills, ranges, diagonals and encodings."""
