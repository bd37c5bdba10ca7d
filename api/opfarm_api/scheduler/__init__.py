"""Getting shards to devices, and their results back."""
