"""Timing the cases that a build gets right, alone or in turn with a baseline's build."""
