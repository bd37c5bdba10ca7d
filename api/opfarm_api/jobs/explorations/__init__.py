"""Jobs that search for failing cases until a deadline."""
