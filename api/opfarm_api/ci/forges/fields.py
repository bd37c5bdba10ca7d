"""Picking one value out of a forge's nested JSON."""

from typing import Any

from pydantic import AliasChoices, AliasPath, Field


def at(*paths: str, **options: Any) -> Any:
    """A field that is read from the first of these dotted paths that is there."""
    choices = (AliasPath(*path.split(".")) for path in paths)
    return Field(validation_alias=AliasChoices(*choices), **options)
