"""The code under test: naming it, storing its files, and having hosts install it."""
