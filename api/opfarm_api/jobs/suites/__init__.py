"""Tests that a project already has, run here or imported."""
