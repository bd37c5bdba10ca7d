"""The parts that every service works with."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from queue import SimpleQueue

from opfarm_api.core.artifacts import ArtifactStore
from opfarm_api.core.errors import UnavailableError
from opfarm_api.core.read_limit import ReadLimit
from opfarm_api.core.secret_store import SecretStore
from opfarm_api.core.settings import ARTIFACTS, DATABASE_ELSEWHERE, Settings
from opfarm_models import full_disks
from opfarm_models.database import Database, Session, sqlite_in
from opfarm_models.tables.queues import newly_waiting
from opfarm_ops.catalog import load_catalog


class Farm:
    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.catalog = load_catalog()
        self.database = Database(settings.database)
        self.database.migrate()
        _note_where_the_database_is(settings)
        self.secrets = SecretStore(settings.data_dir, settings.secret_key)
        self.secrets.adopt(self.database, drop_unreadable=settings.drop_unreadable_secrets)
        self.reads = ReadLimit(settings.max_reads_per_minute)
        self.artifacts = ArtifactStore(settings.data_dir / ARTIFACTS, settings.max_artifact_bytes)
        # How many idle devices of each model to wake. The event tells the dispatcher.
        self.wake_ups = SimpleQueue[Counter[str]]()
        self.work_queued = threading.Event()
        self.broker_is_up = True
        # An embedded farm is starting until its own devices have registered.
        self.starting = False
        # It lasts for one command, so no other device will ever join it.
        self.temporary = False

    def reading(self) -> AbstractContextManager[Session]:
        return self.database.reading()

    def writing(self) -> AbstractContextManager[Session]:
        return self.database.writing()

    @contextmanager
    def scheduling(self) -> Iterator[Session]:
        """A transaction that may leave shards waiting. Workers are woken once it has committed."""
        with self.writing() as session:
            yield session
        self.wake(newly_waiting(session))

    def wake(self, devices: Counter[str]) -> None:
        if devices:
            self.wake_ups.put(devices)
            self.work_queued.set()

    def require_room(self) -> None:
        if full_disks.is_full(self.settings.data_dir):
            raise UnavailableError("the disk of the server's data folder is full; make room on it")

    def require_started(self) -> None:
        if self.starting:
            raise UnavailableError("the farm is still testing its devices; try again in a moment")


def _note_where_the_database_is(settings: Settings) -> None:
    note = settings.data_dir / DATABASE_ELSEWHERE
    if str(settings.database) == str(sqlite_in(settings.data_dir)):
        note.unlink(missing_ok=True)
    else:
        note.touch()
