"""Alembic runs this with the connection that `Database.migrate` gives it."""

from typing import Any, Literal

from alembic import context
from sqlalchemy.types import TypeDecorator

import opfarm_models.tables  # noqa: F401
from opfarm_models.tables.base import Base


def _render_plain_types(kind: str, item: Any, _: object) -> str | Literal[False]:
    """Keep our own classes out of migrations, which must never change."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl!r}"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    # On SQLite a batch drops and rebuilds its table, which deletes every row that refers to it.
    render_as_batch=False,
    render_item=_render_plain_types,
)
with context.begin_transaction():
    context.run_migrations()
