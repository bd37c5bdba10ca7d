"""One runner process, as its worker sees it. Nothing that it sends or does is trusted."""

import contextlib
import fcntl
import os
import select
import signal
import threading
import time
from collections.abc import Collection, Iterator

import psutil

from opfarm_runner import trail
from opfarm_runner.capture import left_in, new_spool
from opfarm_runner.protocol import (
    MAX_ARRAY_BYTES,
    Frame,
    FrameReader,
    Outcome,
    ProtocolError,
    Status,
)
from opfarm_workers.runners.crash_hold import CrashHold
from opfarm_workers.runners.fork_client import ForkServerClient, LaunchError, pipe
from opfarm_workers.runners.output import MAX_OUTPUT_BYTES, OutputPipe, describe_exit
from opfarm_workers.runners.spec import RunnerSpec
from opfarm_workers.runners.stacks import Stack, stack_of_crash, stack_of_hang

MAX_BATCH_OUTPUT_BYTES = 2**30

_PIPE_BYTES = 2**20
_TRAIL_BYTES = 2**18
_TICK_SECONDS = 0.05
_REAP_SECONDS = 30
_DYING_SECONDS = 1
# Waking for each outcome of a fast batch would cost both sides more than the kernels do.
_GATHER_SECONDS = 0.001
_GATHER_BELOW_BYTES = 32_000


class EndedError(Exception):
    """The runner can't go on. `status` is None if it ended by itself, for a reason yet to learn."""

    def __init__(self, status: Status | None = None, message: str = "") -> None:
        self.status = status
        self.message = message


class StoppedError(Exception):
    """The caller asked to stop."""


class RunnerProcess:
    """It starts by itself. Call `wait_until_ready` before any request."""

    def __init__(self, server: ForkServerClient, lock: threading.RLock, spec: RunnerSpec) -> None:
        self._server = server
        self._lock = lock
        self._spec = spec
        self.error_table = spec.error_table
        self._most_memory = spec.memory_limit or psutil.virtual_memory().total // 2
        self._memory_limit = self._most_memory
        self._reader = FrameReader()
        self._fork()
        self.alive = True
        self.greeting: object = None
        self.stack_wanted_for: Collection[Status] = ()
        self.stack: Stack | None = None

    def wait_until_ready(self) -> None:
        """Raises `LaunchError`."""
        self.greeting = self.greeting or self.ask(b"")

    def close(self) -> None:
        self._reap(is_exiting=False)
        self._resources.close()

    def _fork(self) -> None:
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            their_requests, self._requests = pipe(theirs, ours)
            self._replies, their_replies = pipe(ours, theirs)
            output, their_output = pipe(ours, theirs)
            their_parent_pipe, _ = pipe(theirs, ours)
            for descriptor in (self._requests, self._replies):
                os.set_blocking(descriptor, False)
                with contextlib.suppress(AttributeError, OSError):  # only speed depends on it
                    fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            self._spool = ours.enter_context(new_spool())
            pipes = (their_requests, their_replies, their_output, their_parent_pipe)
            self._hold = CrashHold(ours, theirs)
            descriptors = (*pipes, self._spool.fileno(), self._hold.their_descriptor)
            self.pid: int = self._server.ask("fork", descriptors=descriptors, tracer=os.getpid())
            self._hold.stop_all_threads_of(self.pid)
            self.output = OutputPipe(output)
            self._resources = ours.pop_all()

    def ask(self, request: bytes) -> object:
        """The reply to a request that makes no call. Raises `LaunchError`."""
        try:
            [frame] = self.exchange(request, 1, self._spec.start_timeout, None)
        except (EndedError, ProtocolError) as end:
            last = self.last_outcome(end)
            killed = last.status in (Status.KILLED, Status.OUT_OF_MEMORY)
            event = f"{self._spec.runtime} did not start on {self._spec.kind}: {last.message}"
            raise LaunchError.after(event, last.output, killed=killed) from None
        self.output.of_next_call()
        return frame.header

    def limit_growth(self, nbytes: int | None) -> None:
        self._memory_limit = self._most_memory
        if nbytes is not None:
            with contextlib.suppress(psutil.Error):
                resident = psutil.Process(self.pid).memory_info().rss
                self._memory_limit = min(resident + nbytes, self._most_memory)

    def exchange(
        self,
        request: bytes,
        replies: int,
        timeout: float,
        stop: threading.Event | None,
        expected_bytes: int = 0,
    ) -> Iterator[Frame]:
        """Send a request and yield its replies. Each reply restarts the kill timer."""
        self.output.expect(replies)
        room = MAX_BATCH_OUTPUT_BYTES + expected_bytes
        self._reader.most_bytes = MAX_ARRAY_BYTES + expected_bytes
        ticks_left = timeout / _TICK_SECONDS
        for received in self._traffic(request) if replies else ():
            if stop is not None and stop.is_set():
                raise StoppedError
            if received is None:
                ticks_left -= 1
                self._check_limits(ticks_left, timeout)
                continue
            if (room := room - len(received)) < 0:
                raise EndedError(Status.OUT_OF_MEMORY, "the outputs of one batch passed 1 GiB")
            for frame in self._reader.feed(received):
                if (replies := replies - 1) < 0:
                    raise ProtocolError("more replies than there were calls")
                ticks_left = timeout / _TICK_SECONDS + 1
                yield frame
            if not replies:
                return
            if replies > 1 and len(received) < _GATHER_BELOW_BYTES:
                time.sleep(_GATHER_SECONDS)

    def _traffic(self, request: bytes) -> Iterator[bytes | None]:
        """Bytes from the runner as they come, and None at each tick of the clock.

        Time is counted in ticks so that a worker that was suspended, with its whole container,
        does not wake to find that the kernel has timed out.
        """
        unsent = memoryview(request)
        poller = select.poll()
        poller.register(self._requests, select.POLLOUT)
        poller.register(self._replies, select.POLLIN)
        poller.register(self.output.descriptor, select.POLLIN)
        if self._hold.is_open:
            poller.register(self._hold.descriptor, select.POLLIN)
        next_tick = time.monotonic() + _TICK_SECONDS
        while True:
            ready = dict(poller.poll(max(0, next_tick - time.monotonic()) * 1000))
            if self._requests in ready and not (unsent := self._send(unsent)):
                poller.unregister(self._requests)
            if self.output.descriptor in ready and not self.output.drain():
                poller.unregister(self.output.descriptor)
            if self._replies in ready:
                if not (received := os.read(self._replies, _PIPE_BYTES)):
                    raise EndedError
                yield received
            elif self._hold.descriptor in ready:
                poller.unregister(self._hold.descriptor)
                self._let_crash(is_held=bool(ready[self._hold.descriptor] & select.POLLIN))
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + _TICK_SECONDS
                yield None

    def _let_crash(self, *, is_held: bool) -> None:
        """What its other threads answer while it dies does not count. A handler may yet save it."""
        if is_held and Status.CRASHED in self.stack_wanted_for:
            self.stack = stack_of_crash(self.pid, self._spec)
        self._hold.release(self.pid)
        hang_up = select.poll()
        hang_up.register(self._replies, select.POLLHUP)
        if is_held and hang_up.poll(_DYING_SECONDS * 1000):
            raise EndedError

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._requests, unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:  # it has died, which the other pipe is about to show
            return unsent[:0]

    def _check_limits(self, ticks_left: float, timeout: float) -> None:
        with contextlib.suppress(psutil.Error):
            spooled = os.fstat(self._spool.fileno()).st_size
            if psutil.Process(self.pid).memory_info().rss + spooled > self._memory_limit:
                limit = f"{self._memory_limit / 2**20:.0f} MiB"
                raise EndedError(Status.OUT_OF_MEMORY, f"the runner passed its limit of {limit}")
        if ticks_left <= 0:
            raise EndedError(Status.TIMED_OUT, f"no answer in {timeout:g} s")

    def last_outcome(self, end: EndedError | ProtocolError) -> Outcome:
        if isinstance(end, ProtocolError):
            end = EndedError(Status.CRASHED, f"the runner sent {end}")
        if end.status is Status.TIMED_OUT and end.status in self.stack_wanted_for:
            self.stack = stack_of_hang(self.pid, self._spec)
        exit_status = self._reap(is_exiting=end.status is None)
        last = Outcome(Status.KILLED, message="the runner's parent ended")
        spooled = "" if self._spool.closed else left_in(self._spool, _TRAIL_BYTES)
        printed = trail.read_into(last, spooled, on_cpu=self._spec.kind == "cpu")
        last.output = (self.output.of_next_call() + printed)[-MAX_OUTPUT_BYTES:]
        self.close()
        if end.status is not None:
            last.status, last.message = end.status, end.message
        elif exit_status is not None:
            last.status = _status_after_exit(exit_status, last.output)
            last.message = describe_exit(exit_status)
        return last

    def _reap(self, *, is_exiting: bool) -> int | None:
        was_alive, self.alive = self.alive, False
        with self._lock, contextlib.suppress(LaunchError):
            if was_alive and self._server.alive:
                status = self._server.ask(
                    "reap", timeout=_REAP_SECONDS, pid=self.pid, is_exiting=is_exiting
                )
                return status if isinstance(status, int) else None
        return None


def _status_after_exit(exit_status: int, output: str) -> Status:
    if exit_status in (-signal.SIGKILL, -signal.SIGTERM):
        return Status.KILLED  # no kernel sends these: an operator did, or the OOM killer
    if "std::bad_alloc" in output or "\nMemoryError" in output:
        return Status.OUT_OF_MEMORY
    return Status.CRASHED
