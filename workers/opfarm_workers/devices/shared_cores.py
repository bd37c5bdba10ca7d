"""A host's CPU slots are one device, so one that times kernels must have it to itself."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from opfarm_workers import locks
from opfarm_workers.execution import Progress

_POLL_SECONDS = 0.02


@contextmanager
def using_cores(
    folder: Path, progress: Progress, stop: threading.Event, *, alone: bool
) -> Iterator[None]:
    """Waits for the other slots' shards, or for their timing. It gives up once `stop` is set."""

    def take(name: str, held: ExitStack, *, shared: bool) -> None:
        while not (lock := locks.try_hold(folder / name, shared=shared)):
            progress.delay = "waiting for other CPU slots, since a timing runs alone"
            if stop.wait(_POLL_SECONDS):
                return
        held.enter_context(lock)

    with ExitStack() as held:
        # One that waits to be alone bars the entry, or busy slots would keep it out for ever.
        with ExitStack() as entering:
            take("cpu-entry", entering, shared=not alone)
            take("cpu-cores", held, shared=not alone)
        progress.delay = ""
        yield
