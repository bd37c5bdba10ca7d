"""Functions that make an `Op` of a common kind, and bring its samples."""
