"""What is right: op declarations, cases, references and the judge."""
