"""Cutting lists into pages by cursor, so that new rows never shift a page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from sqlalchemy import Row, Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from opfarm_models.messages.filters import Paging

Item = TypeVar("Item")
Other = TypeVar("Other")

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Slice(Generic[Item]):
    items: list[Item]
    cursor: str | None

    def map(self, convert: Callable[[Item], Other]) -> "Slice[Other]":
        return Slice([convert(item) for item in self.items], self.cursor)


def cut(rows: Sequence[Item], limit: int, cursor_of: Callable[[Item], object]) -> Slice[Item]:
    """`rows` has one more than `limit` if there is a next page."""
    items = list(rows[:limit])
    return Slice(items, str(cursor_of(items[-1])) if len(rows) > limit else None)


def cursor_numbers(paging: Paging) -> tuple[int, int]:
    first, _, second = (paging.cursor or "0").partition("-")
    return int(first), int(second or 0)


def time_cursor(time: datetime, row_id: int) -> str:
    return f"{(time - _EPOCH) // _MICROSECOND}-{row_id}"


def cursor_time_and_id(paging: Paging) -> tuple[datetime, int]:
    microseconds, row_id = cursor_numbers(paging)
    return _EPOCH + microseconds * _MICROSECOND, row_id


def by_id(
    session: Session,
    query: Select[Any],
    column: InstrumentedAttribute[int],
    paging: Paging,
    *,
    newest_first: bool = False,
) -> Slice[Any]:
    if paging.cursor:
        last, _ = cursor_numbers(paging)
        query = query.where(column < last if newest_first else column > last)
    query = query.order_by(column.desc() if newest_first else column).limit(paging.limit + 1)
    return cut(session.scalars(query).all(), paging.limit, lambda row: getattr(row, column.key))


def lazily(session: Session, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
    """For a reader that mostly stops at one of the first rows. The query must be ordered."""
    start, size = 0, 4
    while len(rows := session.execute(query.offset(start).limit(size)).all()) == size:
        yield from rows
        start, size = start + size, size * 8
    yield from rows


def by_position(items: Sequence[Item], paging: Paging) -> Slice[Item]:
    """For short lists that are made whole in memory."""
    start, _ = cursor_numbers(paging)
    return cut(
        items[start : start + paging.limit + 1], paging.limit, lambda _: start + paging.limit
    )
