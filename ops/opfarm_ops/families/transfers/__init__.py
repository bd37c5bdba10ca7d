"""Ops that move whole tensors: between host and device, into one buffer, or through arrays."""
