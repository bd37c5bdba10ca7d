"""Ops that resize images, sample them, and move their pixels."""
