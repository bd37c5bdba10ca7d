"""The kernels of language models: attention, rotary embedding, fused layers, quantized weights."""
