"""Paddle-Lite, on the CPU and on Ascend through NNAdapter."""
