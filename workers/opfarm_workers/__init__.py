"""Serves a host's devices: claims shards, supervises runners and reports verdicts."""
