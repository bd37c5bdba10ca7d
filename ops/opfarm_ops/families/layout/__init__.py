"""Ops that move elements to places that only shapes and attributes decide."""
