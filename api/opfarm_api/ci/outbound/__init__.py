"""Calling other servers: within limits, and again if it fails."""
