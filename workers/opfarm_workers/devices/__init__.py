"""Finding a host's devices, and telling whether each is fit for work."""
