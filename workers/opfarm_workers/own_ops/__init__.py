"""A job's own ops are the project's code, so their cases are made in a process with no secrets."""
