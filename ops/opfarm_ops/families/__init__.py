"""The built-in ops. The catalog collects the `OPS` list of every module under here."""
