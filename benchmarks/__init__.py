"""Commands that measure the farm."""
