"""Keeping forked child processes running, and ending them together."""

import logging
import multiprocessing
import os
import select
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NoReturn, Protocol

from opfarm_workers.errors import TokenRefusedError

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_TOKEN_REFUSED = 77
_STOP_SECONDS = 3
_GRACE_SECONDS = 15
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 30.0

log = logging.getLogger(__name__)


class Service(Protocol):
    def run(self) -> None:
        """Work until stopped."""

    def background(self) -> list[Callable[[], None]]:
        """Loops to run in threads beside `run`."""
        return []

    def stop(self) -> None:
        """Make `run` return soon. It is called from another thread."""

    def before_exit(self) -> None:
        """Called before the process exits, even if `run` has not returned."""
        return


@dataclass
class _Child:
    make: Callable[[], Service]
    process: BaseProcess | None = None
    started_at: float = 0
    due_at: float = 0
    pause: float = _FIRST_PAUSE


def keep_running(services: Mapping[str, Callable[[], Service]], until: Sequence[int] = ()) -> bool:
    """Run each in a process until SIGTERM or SIGINT. False if the farm refused the token.

    A file descriptor in `until` stops them too, by becoming readable.
    Forking shares the imported modules' memory and start-up time. The caller must have no threads.
    """
    children = {name: _Child(make) for name, make in services.items()}
    stoppers = [_pipe_of_signals(), *until]
    # Children stop when this pipe closes, which it does even if this process is killed.
    parent_pipe = os.pipe()
    try:
        while True:
            for name, child in children.items():
                if child.process and child.process.exitcode == _TOKEN_REFUSED:
                    return False
                _start_if_due(name, child, parent_pipe)
            running = [child.process.sentinel for child in children.values() if child.process]
            due = [c.due_at - time.monotonic() for c in children.values() if not c.process]
            if set(stoppers) & set(wait([*stoppers, *running], min(due, default=None))):
                return True
    finally:
        os.close(parent_pipe[1])
        _wait_for([child.process for child in children.values() if child.process])


def _start_if_due(name: str, child: _Child, parent_pipe: tuple[int, int]) -> None:
    now = time.monotonic()
    if child.process and child.process.exitcode not in (None, _TOKEN_REFUSED):
        lasted = now - child.started_at > _LONGEST_PAUSE
        child.pause = _FIRST_PAUSE if lasted else min(2 * child.pause, _LONGEST_PAUSE)
        status = child.process.exitcode
        log.warning("%s ended with status %d; restarting it in %g s", name, status, child.pause)
        child.process.close()
        child.process, child.due_at = None, now + child.pause
    if not child.process and now >= child.due_at:
        fork = multiprocessing.get_context("fork")
        child.process = fork.Process(target=_serve, args=(child.make, *parent_pipe), name=name)
        child.process.start()
        child.started_at = now


def _wait_for(processes: list[BaseProcess]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()


def _serve(make: Callable[[], Service], parent_pipe: int, parents_end: int) -> NoReturn:
    os.close(parents_end)
    signalled = _pipe_of_signals()
    service = make()

    def stop_when_told() -> None:
        select.select([parent_pipe, signalled], [], [])
        service.stop()
        # Starting a framework can't be interrupted. Its processes end with this one.
        time.sleep(_STOP_SECONDS)
        service.before_exit()

    def run_to_end() -> None:
        service.run()
        service.before_exit()

    for loop in (stop_when_told, *service.background()):
        threading.Thread(target=_exit_after, args=(loop,), daemon=True).start()
    _exit_after(run_to_end)


def _exit_after(loop: Callable[[], None]) -> NoReturn:
    """A process that has lost one of its threads is of no use, and is better started again."""
    status = 1
    try:
        loop()
        status = 0
    except TokenRefusedError as error:
        log.error("%s", error)
        status = _TOKEN_REFUSED
    except BaseException:
        log.exception("failed")
    finally:
        os._exit(status)


def _pipe_of_signals() -> int:
    """Becomes readable at a signal to stop. A handler that took a lock could deadlock."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    return reading
