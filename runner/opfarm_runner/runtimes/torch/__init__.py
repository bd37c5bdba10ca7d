"""PyTorch, on the CPU, on CUDA and on Ascend through torch_npu."""

NAME = "torch"
PACKAGE = "torch"
CLASS = "Torch"
