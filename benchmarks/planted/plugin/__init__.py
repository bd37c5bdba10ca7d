"""Bugs of hardware back ends, planted in the kernels of a real Paddle plug-in device."""
