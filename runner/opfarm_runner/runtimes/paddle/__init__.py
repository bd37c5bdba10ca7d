"""PaddlePaddle, on the CPU and on any plug-in device."""
