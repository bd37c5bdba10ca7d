"""Server-rendered pages over the service."""
