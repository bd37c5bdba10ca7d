"""PaddlePaddle, on the CPU and on any plug-in device."""

NAME = "paddle"
PACKAGE = "paddle"
CLASS = "Paddle"
