"""Alembic migrations. A released one is never edited: add another with `make migration`."""
