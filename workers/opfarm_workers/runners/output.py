"""What a process prints: bounded, and cut at the end of each call."""

import os
import signal
from collections import deque

from opfarm_runner.protocol import END_OF_CALL

MAX_OUTPUT_BYTES = 16_000
_READ_BYTES = 2**20


class OutputPipe:
    """The reading end of a process's stdout and stderr. It keeps the tail of each call's part."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self._finished: deque[bytes] = deque()
        self._current = b""
        self._expected = 0

    def expect(self, calls: int) -> None:
        self._expected += calls

    def drain(self) -> bool:
        """Read what is waiting. False once the other end has closed."""
        try:
            received = os.read(self.descriptor, _READ_BYTES)
        except BlockingIOError:
            return True
        *finished, current = (self._current + received).split(END_OF_CALL, self._expected)
        self._finished.extend(text[-MAX_OUTPUT_BYTES:] for text in finished)
        self._expected -= len(finished)
        self._current = current[-MAX_OUTPUT_BYTES:]
        return bool(received)

    def of_next_call(self) -> str:
        """What the oldest unclaimed call printed, whether or not it came to its end."""
        if not self._finished:
            self.drain()
        if self._finished:
            text = self._finished.popleft()
        else:
            text, self._current = self._current, b""
        return text.decode(errors="replace") if text else ""


def describe_exit(status: int) -> str:
    """`killed by SIGSEGV`, or `exited with status 3`."""
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"killed by signal {-status}"
