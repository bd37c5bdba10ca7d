"""Deciding whether a job is red: baselines, known failures and the conclusion."""
