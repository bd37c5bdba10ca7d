"""Softmax, the norm layers, and the activations that work across channels."""
