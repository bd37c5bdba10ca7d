"""Work that the server repeats in the background. Every replica does it, so it must be safe to."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from opfarm_models import full_disks
from opfarm_models.database import OUTAGES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PeriodicTask:
    name: str
    seconds: float
    run: Callable[[], object]
    # Set it to run the task now.
    due: threading.Event = field(default_factory=threading.Event)


@contextmanager
def running(tasks: Iterable[PeriodicTask]) -> Iterator[None]:
    stop = threading.Event()
    threads = {
        threading.Thread(target=_repeat, args=(task, stop), name=task.name, daemon=True): task
        for task in tasks
    }
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread, task in threads.items():
            task.due.set()
            thread.join(timeout=2)


def _repeat(task: PeriodicTask, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            task.run()
        except OUTAGES as error:
            state = "full" if full_disks.caused(error) else "unreachable"
            log.warning("%s: the database is %s; will try again", task.name, state)
        except Exception:
            log.exception("%s failed; will try again", task.name)
        task.due.wait(task.seconds)
        task.due.clear()
