"""A long history on PostgreSQL, made by copying one recorded day by SQL."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, Table, func, insert, literal, select, text, update

from opfarm_models.database import Database
from opfarm_models.tables.base import Base

_TABLES = Base.metadata.tables
_COPIED = [_TABLES[name] for name in ("results", "failures", "attempts", "jobs")]


def extend(database: Database, results: int) -> None:
    """The database's one day becomes the oldest, and its copies follow it up to the present."""
    indexes = [index for table in _COPIED for index in table.indexes]
    with database.engine.begin() as connection:
        a_day = {t: connection.scalars(select(func.max(t.c.id))).one() for t in _COPIED}
        # Neither a log of writes nor a growing index bears on reading, and both are slow to fill.
        for table in reversed(Base.metadata.sorted_tables):
            connection.execute(text(f"ALTER TABLE {table.name} SET UNLOGGED"))
        for index in indexes:
            index.drop(connection)
    results_a_day = a_day[_TABLES["results"]]
    days = round(results / results_a_day)
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(_copy_days, database, days, a_day), _COPIED))
        # As autovacuum would have, over the years.
        list(pool.map(partial(_vacuum, database), _COPIED))
        list(pool.map(lambda index: index.create(database.engine), indexes))
    with database.engine.begin() as connection:
        latest = _TABLES["latest_results"]
        newest = latest.c.result_id + (days - 1) * results_a_day
        connection.execute(update(latest).values(result_id=newest))
    for table in set(_TABLES.values()) - set(_COPIED):
        _vacuum(database, table)


def _copy_days(database: Database, days: int, a_day: dict[Table, int], table: Table) -> None:
    with database.engine.begin() as connection:
        # Skips the checks of foreign keys, which would take most of the time.
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        # A plan made while a table held one day would go on reading all of it for each new day.
        connection.execute(text("SET LOCAL enable_seqscan = off"))
        if back := {column: column - literal(timedelta(days - 1)) for column in _moments(table)}:
            connection.execute(update(table).values(back))
        # A day at a time, so that rows lie on the disk in the order in which they came.
        for day in range(1, days):
            copies = select(*_days_later(table, day, a_day)).where(table.c.id <= a_day[table])
            connection.execute(insert(table).from_select(list(table.c), copies))
        connection.execute(select(func.setval(f"{table.name}_id_seq", days * a_day[table])))


def _vacuum(database: Database, table: Table) -> None:
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"VACUUM ANALYZE {table.name}"))


def _moments(table: Table) -> list[ColumnElement[datetime]]:
    return [column for column in table.c if column.name.endswith("_at")]


def _days_later(
    table: Table, days: int, a_day: dict[Table, int]
) -> Iterator[ColumnElement[object]]:
    for column in table.c:
        numbered = table if column.primary_key else None
        numbered = next((key.column.table for key in column.foreign_keys), numbered)
        if numbered in a_day:
            yield column + days * a_day[numbered]
        elif column.name.endswith("_at"):
            yield column + literal(timedelta(days))
        else:
            yield column
