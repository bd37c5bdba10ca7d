"""What it costs to know which kernels ran."""
