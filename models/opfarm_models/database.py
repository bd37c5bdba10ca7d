"""Connections and transactions, alike on SQLite and PostgreSQL."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from opfarm_models import full_disks
from opfarm_models.tables.base import Base

# What the database raises when it is down, full or too busy: worth trying again.
OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

# PostgreSQL's classes of errors for a deadlock, and for a statement that is past a limit.
_OF_ONE_STATEMENT = ("40", "54")

DatabaseError = exc.DatabaseError
DuplicateRowError = exc.IntegrityError
DATABASE_FILE = "opfarm.db"

_MIGRATION_LOCK = 0x0F_FA_53
# Longer than one call to another server may take.
_STALLED_SECONDS = 90
_POSTGRESQL_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000}

# Services take these from here, since only this package may import SQLAlchemy.
__all__ = ["URL", "Session"]


def sqlite_in(folder: Path) -> URL:
    return URL.create("sqlite", database=str(folder / DATABASE_FILE))


class Database:
    def __init__(self, url: str | URL) -> None:
        address = url if isinstance(url, str) else url.render_as_string(hide_password=False)
        self.is_sqlite = address.startswith("sqlite")
        self.engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(address)
        self._writer = self.engine.execution_options(writes=True)
        # SQLite's transactions are so already.
        repeatable = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self._reader = self.engine.execution_options(**repeatable)
        # SQLite makes a second writer poll. A lock hands over at once.
        self._writer_lock = threading.Lock() if self.is_sqlite else nullcontext()
        self._ran_out_of_room = False

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """It sees the database as it was at its first statement."""
        with Session(self._reader) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, committed when the block ends. Never nest two."""
        with self._writer_lock:
            try:
                with Session(self._writer, expire_on_commit=False) as session, session.begin():
                    yield session
            except exc.OperationalError as error:
                if full_disks.caused(error):
                    self._ran_out_of_room = True
                    self._empty_log()  # What was rolled back would go on filling the disk.
                raise

    @contextmanager
    def erasing(self) -> Iterator[Session]:
        """As `writing`, but SQLite's files keep no trace of the values that it replaces."""
        with self.writing() as session:
            if self.is_sqlite:
                session.execute(text("PRAGMA secure_delete=ON"))
            yield session
        self.close()  # That ends the pragma, and SQLite deletes its log with the last connection.

    def _empty_log(self) -> None:
        if self.is_sqlite:
            file = self.engine.url.database or ""
            with suppress(sqlite3.Error), closing(sqlite3.connect(file, timeout=1)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def try_lock(self, name: str) -> Iterator[Callable[[], object] | None]:
        """A lock across replicas, or None if another has it. It ends with its process.

        Call what it gives to renew it. That raises one of `OUTAGES` if the lock has been lost.
        """
        key = _lock_key(name)
        if self.is_sqlite:
            file_lock = FileLock(
                Path(self.engine.url.database or "").with_name("locks") / f"{key:x}"
            )
            with ExitStack() as held:
                with suppress(Timeout):
                    held.enter_context(file_lock.acquire(blocking=False))
                yield (lambda: None) if file_lock.is_locked else None
            return
        with self.engine.connect() as connection:
            # PostgreSQL ends the transaction of a replica that has stalled, and its lock with it.
            limit = ("idle_in_transaction_session_timeout", f"{_STALLED_SECONDS}s", True)
            connection.execute(select(func.set_config(*limit)))
            is_ours = connection.scalar(select(func.pg_try_advisory_xact_lock(key)))
            yield partial(_renew, connection) if is_ours else None

    def ping(self) -> None:
        """Raises one of `OUTAGES` while it is down, or still full after a write found it so."""
        with self.reading() as session:
            session.execute(select(1))
        if self._ran_out_of_room:  # Only a write can tell whether PostgreSQL has room.
            filler = "zeroblob({})" if self.is_sqlite else "generate_series(1, {} / 32)"
            value = filler.format(full_disks.MIN_FREE_BYTES)
            with self.writing() as session:
                session.execute(text(f"CREATE TABLE room_test AS SELECT {value} AS filler"))
                session.execute(text("DROP TABLE room_test"))
            self._ran_out_of_room = False

    def migrate(self) -> None:
        with self.writing() as session:
            if not self.is_sqlite:  # Replicas may start together.
                session.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            command.upgrade(alembic_config(session.connection()), "head")

    def close(self) -> None:
        self.engine.dispose()


def lock(session: Session, name: str) -> None:
    """Other writers that ask for it wait until this transaction ends. SQLite has only one."""
    if session.get_bind().dialect.name != "sqlite":
        session.execute(select(func.pg_advisory_xact_lock(_lock_key(name))))


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


def spares_other_statements(error: Exception) -> bool:
    """Whether one of `OUTAGES` is about its own statement, and the database is well."""
    cause = getattr(error, "orig", None)
    if getattr(cause, "sqlite_errorcode", None) in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG):
        return True
    return str(getattr(cause, "sqlstate", "")).startswith(_OF_ONE_STATEMENT)


def _renew(connection: Connection) -> None:
    try:
        connection.execute(select(1))
    except exc.InternalError as error:  # How psycopg tells that PostgreSQL has ended the session.
        raise exc.TimeoutError("the lock was lost, since this replica stalled") from error


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upsert(session: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


def require_readable(address: str) -> None:
    if not address.startswith("sqlite"):
        _postgresql_arguments(address)


def _postgresql_arguments(address: str) -> dict[str, Any]:
    from opfarm_models import postgresql_urls  # A farm on SQLite need not load psycopg.

    given = postgresql_urls.connection_parameters(address)
    return _POSTGRESQL_DEFAULTS | given | {"client_encoding": "utf8"}


def _postgresql_engine(address: str) -> Engine:
    return create_engine(
        "postgresql+psycopg://",
        pool_size=10,
        max_overflow=20,
        pool_timeout=10,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args=_postgresql_arguments(address),
    )


def _sqlite_engine(url: str | URL) -> Engine:
    engine = create_engine(url, max_overflow=-1, hide_parameters=True, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads and then writes would fail, not wait, if another wrote between.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine
