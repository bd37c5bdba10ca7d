"""Reading and writing the tables. Callers own the transaction."""
