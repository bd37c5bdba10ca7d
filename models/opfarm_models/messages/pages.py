"""The envelopes of every list and every refusal."""

from typing import Generic, TypeVar

from pydantic import Field

from opfarm_models.messages.base import Message, Text

Item = TypeVar("Item")


class Page(Message, Generic[Item]):
    items: list[Item]
    next: str | None = Field(default=None, description="The URL of the next page")


class FieldError(Message):
    field: Text
    message: Text
    column: int | None = Field(
        default=None,
        description="Of a mistake in a case id, in characters from 1",
        exclude_if=lambda column: column is None,
    )


class Problem(Message):
    detail: Text
    errors: list[FieldError] = []
