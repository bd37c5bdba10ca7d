"""ONNX Runtime, on the CPU and on Ascend through the CANN provider."""
