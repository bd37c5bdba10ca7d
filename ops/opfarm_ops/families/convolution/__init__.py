"""Convolutions, and the other layers that multiply by weights or slide a window."""
