"""Keeps a runner that is crashing alive, for as long as it takes to read its stack.

With Paddle loaded, that takes about 0.1 s on x86-64.
"""

import contextlib
import fcntl
import os
import signal

from opfarm_workers.runners.fork_client import pipe


class CrashHold:
    """A pipe with room for one write, to which the runner's `faulthandler` reports a fatal signal.

    The first write makes the pipe readable, and the second blocks the thread that crashed. Neither
    needs the heap or a lock. Once the pipe is closed, the signal takes its usual course.
    """

    def __init__(self, ours: contextlib.ExitStack, theirs: contextlib.ExitStack) -> None:
        self.is_open = True
        self._reading = ours.enter_context(contextlib.ExitStack())
        self.descriptor, self.their_descriptor = pipe(self._reading, theirs)
        with contextlib.suppress(AttributeError, OSError):  # only the stack depends on it
            fcntl.fcntl(self.their_descriptor, fcntl.F_SETFL, os.O_DIRECT)  # a page for each write
            fcntl.fcntl(self.their_descriptor, fcntl.F_SETPIPE_SZ, 1)

    def stop_all_threads_of(self, pid: int) -> None:
        """Have Linux stop it at the first write, or its other threads could go on answering."""
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(self.descriptor, fcntl.F_SETSIG, signal.SIGSTOP)
            fcntl.fcntl(self.descriptor, fcntl.F_SETOWN, pid)
            fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_ASYNC)

    def release(self, pid: int) -> None:
        self.is_open = False
        self._reading.close()
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
