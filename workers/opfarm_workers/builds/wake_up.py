"""How a host's slots tell its builder that a job may be waiting for a build."""

import os
import select
from contextlib import suppress


class BuilderWakeUp:
    """Made before the processes are forked. A pipe has no lock that a killed one could keep."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def send(self) -> None:
        with suppress(BlockingIOError):  # A full pipe wakes it too.
            os.write(self._writing, b"\0")

    def wait(self, seconds: float) -> None:
        if select.select([self._reading], [], [], seconds)[0]:
            os.read(self._reading, 2**16)
