"""Copying a whole database into an empty one, of either kind."""

from alembic.migration import MigrationContext
from sqlalchemy import Connection, Table, func, insert, inspect, select

import opfarm_models.tables  # noqa: F401
from opfarm_models.database import Database
from opfarm_models.tables.base import Base

_BATCH_ROWS = 500


class CopyError(Exception):
    pass


def copy_database(source: Database, target: Database) -> int:
    """Copy one moment of `source`, which may be in use. All or nothing. Returns the rows copied."""
    target.migrate()
    with source.engine.connect() as reader, target.writing() as session:
        if not source.is_sqlite:  # On SQLite, every transaction sees one moment.
            reader.execution_options(isolation_level="REPEATABLE READ")
        writer = session.connection()
        if _revision(reader) != _revision(writer):
            raise CopyError("the database is empty, or of another release of opfarm than this one")
        require_empty(writer)
        return sum(_copy_table(reader, writer, table) for table in Base.metadata.sorted_tables)


def require_empty(connection: Connection) -> None:
    present = set(inspect(connection).get_table_names())
    tables = (table for table in Base.metadata.sorted_tables if table.name in present)
    if any(connection.execute(select(1).select_from(table).limit(1)).first() for table in tables):
        raise CopyError("the target database is not empty; choose a new database or data folder")


def holds_a_farm(database: Database) -> bool:
    with database.engine.connect() as connection:
        return _revision(connection) is not None


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _copy_table(reader: Connection, writer: Connection, table: Table) -> int:
    copied = 0
    query = select(table).execution_options(yield_per=_BATCH_ROWS)
    for rows in reader.execute(query).mappings().partitions():
        writer.execute(insert(table), [dict(row) for row in rows])
        copied += len(rows)
    serial = table.autoincrement_column
    if serial is not None and writer.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        writer.execute(select(func.setval(sequence, func.max(serial))))
    return copied
