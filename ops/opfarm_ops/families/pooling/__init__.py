"""The mean or the largest value of each window."""
