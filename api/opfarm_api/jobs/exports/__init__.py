"""A job as a file for other tools."""
