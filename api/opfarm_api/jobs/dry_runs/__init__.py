"""Telling what a job would do. The real planner runs, in a transaction that is rolled back."""
