"""One device at work: it waits for a task, claims shards, runs them and reports."""
