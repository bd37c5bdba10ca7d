"""The REST API. A route names who may call it, and makes one or two calls."""
