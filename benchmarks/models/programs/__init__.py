"""Plain training scripts, which know nothing of opfarm: `python FILE MODEL [--steps N] [--amp]`."""
