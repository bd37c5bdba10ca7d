"""Paddle-Lite, on the CPU and on Ascend through NNAdapter."""

NAME = "paddle-lite"
PACKAGE = "paddlelite"
CLASS = "PaddleLite"
