"""Calling other servers: by one replica at a time, within limits, and again if it fails."""
