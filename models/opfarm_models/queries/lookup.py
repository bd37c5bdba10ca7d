"""Looking a row up by an id that a user gave."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy.orm import Session
from sqlalchemy.orm.interfaces import ORMOption

from opfarm_models.tables.base import Base

Row = TypeVar("Row", bound=Base)


class NotFoundError(LookupError):
    pass


def existing(
    session: Session,
    table: type[Row],
    key: int | str,
    *,
    options: Sequence[ORMOption] = (),
    lock: bool = False,
) -> Row:
    """With `lock`, other writers of the row wait until this transaction ends."""
    if lock:
        session.flush()  # Reloading would drop changes that are not written yet.
    reload = lock or bool(options)
    row = session.get(
        table,
        key,
        options=options,
        with_for_update={"key_share": True} if lock else None,
        populate_existing=reload,
    )
    if row is None:
        noun = table.__tablename__.removesuffix("s").replace("_", " ")
        raise NotFoundError(f"there is no {noun} {key!r}")
    return row
