"""Sending calls to a runner, and getting their outcomes."""

import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Self

import ml_dtypes

from opfarm_runner.protocol import (
    ENDS_RUNNER,
    Call,
    Codec,
    Description,
    Outcome,
    ProtocolError,
    Status,
    pack,
)
from opfarm_workers.runners.cann_errors import read_cann_errors
from opfarm_workers.runners.fork_client import LaunchError
from opfarm_workers.runners.process import EndedError, RunnerProcess, StoppedError
from opfarm_workers.runners.stacks import Stack

_CODEC = Codec(bfloat16=ml_dtypes.bfloat16)


class Runner:
    """Get one from `Launcher.fresh`. It belongs to one thread at a time."""

    def __init__(self, process: RunnerProcess) -> None:
        self._process = process

    @property
    def alive(self) -> bool:
        return self._process.alive

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def stack(self) -> Stack | None:
        """Where it crashed or hung, if `stream` was asked for that."""
        return self._process.stack

    def limit_growth(self, nbytes: int | None) -> None:
        """From now on, it is ended if it takes this much more memory than it has."""
        self._process.limit_growth(nbytes)

    def run(
        self, calls: Sequence[Call], timeout: float, stop: threading.Event | None = None
    ) -> list[Outcome]:
        """An outcome for each call, which has `timeout` seconds of its own.

        The list is cut short if the runner ends, and its last outcome is then the cause's. If
        `stop` is set, the runner is killed and the list holds the calls that had finished.
        """
        return list(self.stream(calls, timeout, stop))

    def stream(
        self,
        calls: Sequence[Call],
        timeout: float,
        stop: threading.Event | None = None,
        stack_for: Collection[Status] = (),
    ) -> Iterator[Outcome]:
        """`run`, yielding each outcome while the runner goes on. Leaving early ends the runner."""
        if not self.alive:
            raise RuntimeError("this runner has ended; take a fresh one")
        self._process.stack_wanted_for = stack_for
        if calls:
            yield from _outcomes(self._process, calls, timeout, stop)

    def describe(self) -> Description:
        try:
            return Description.parse(self._process.ask(pack("describe")))
        except ProtocolError as error:
            self.close()
            raise LaunchError(f"the runner sent {error}") from None

    def close(self) -> None:
        self._process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _outcomes(
    process: RunnerProcess, calls: Sequence[Call], timeout: float, stop: threading.Event | None
) -> Iterator[Outcome]:
    request, waiting = _CODEC.pack_calls(calls), len(calls)
    expected = sum(call.reply_bytes for call in calls)
    try:
        for frame in process.exchange(request, waiting, timeout, stop, expected):
            outcome = _CODEC.unpack_outcome(frame)
            outcome.output = process.output.of_next_call()
            waiting -= 1
            _read_errors(outcome, process)
            if second := outcome.second:
                second.output = outcome.output
                _read_errors(second, process)
                outcome.spoils_process |= second.spoils_process
                outcome = second if second.status in ENDS_RUNNER else outcome
            if outcome.status in ENDS_RUNNER or outcome.spoils_process:
                process.close()
            yield outcome
            if not process.alive:
                return
    except (EndedError, ProtocolError) as end:
        last = process.last_outcome(end)
        _read_errors(last, process)
        if waiting:
            yield last
    except StoppedError:
        pass
    finally:
        if waiting:
            process.close()


def _read_errors(outcome: Outcome, process: RunnerProcess) -> None:
    """Another vendor's six-digit codes would mean other things."""
    if isinstance(process.greeting, dict) and process.greeting.get("uses_cann"):
        read_cann_errors(outcome, process.error_table)
