"""Softmax, the norm layers, and other ops that divide by a length."""
