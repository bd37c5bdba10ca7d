"""ONNX Runtime, on the CPU and on Ascend through the CANN provider."""

NAME = "onnxruntime"
PACKAGE = "onnxruntime"
CLASS = "OnnxRuntime"
