"""Jobs that time kernels, and compare them with a baseline's build."""
