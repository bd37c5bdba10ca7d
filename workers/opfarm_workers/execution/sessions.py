"""Runs cases in batches on a runner, and replaces the runner when a case ends it."""

import re
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from opfarm_ops.op_files import describe_error
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_workers.execution import case_memory
from opfarm_workers.execution.backend import Backend, LoggedRunner
from opfarm_workers.execution.case_memory import InvalidCallError, TooLargeError
from opfarm_workers.execution.case_results import CaseResult, asks_too_much, farm_error, result_of
from opfarm_workers.execution.case_runs import CaseRun, call_of, name_custom_kernels
from opfarm_workers.execution.errors import (
    DeviceFaultError,
    DeviceMemoryError,
    DiskFullError,
    HostFaultError,
)
from opfarm_workers.execution.limits import timeout_for
from opfarm_workers.execution.long_calls import judge_answers
from opfarm_workers.execution.second_runs import judge_both
from opfarm_workers.runners import Runner, Stack, StoppedError

_BATCH_CASES = 256
_BATCH_BYTES = 8 * 2**20
# A first call loads libraries, whatever its size.
_LEAST_RUNNER_ROOM = 2**28
# A runner that is killed or starved says nothing of its kernel, so the case gets other tries.
_TRIES = {Status.KILLED: 3, Status.OUT_OF_MEMORY: 2}
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_NO_SIGNAL = Stack(trouble="the runner did not stop at a fatal signal or at its kill timer")
_ECHOED = np.arange(64, dtype=np.float32)


@dataclass(slots=True)
class _Pending:
    run: CaseRun
    prepared: PreparedCase
    call: Call
    tries: int = 0

    @property
    def nbytes(self) -> int:
        arrays = (*self.call.inputs.values(), *self.call.upstream)
        return sum(array.nbytes for array in arrays if array is not None) + self.call.output_bytes


class RunnerSession:
    """One runner at a time, starting with the backend's kept one. Raises the errors of `errors`."""

    def __init__(
        self,
        backend: Backend,
        stop: threading.Event,
        timeout: float | None = None,
        stack_for: Collection[Status] = (),
    ) -> None:
        self._backend = backend
        self._stop = stop
        self._stack_for = stack_for
        self._timeout = timeout or backend.limits.kernel_timeout
        self._current: LoggedRunner | None = None

    def run(
        self, runs: Iterable[CaseRun], is_wanted: Callable[[CaseRun], bool] = lambda _: True
    ) -> Iterator[CaseResult]:
        """A result for each run that is still wanted when its batch is sent."""
        waiting = filter(is_wanted, runs)
        batch: deque[_Pending] = deque()
        while True:
            yield from self._fill(batch, waiting)
            if not batch:
                return
            yield from self._send(batch)
            batch = deque(pending for pending in batch if is_wanted(pending.run))

    def run_one(self, run: CaseRun) -> CaseResult:
        [result] = self.run([run])
        return result

    def close(self) -> None:
        """Give the runner back to the backend, which may keep it."""
        if self._current is not None:
            self._backend.give_back(self._current)
        self._current = None

    def start_afresh(self) -> None:
        """See that the next case has nothing before it."""
        self.close()
        self._backend.drop_runner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self.start_afresh()

    def _fill(self, batch: deque[_Pending], waiting: Iterator[CaseRun]) -> Iterator[CaseResult]:
        """Top the batch up, and yield the cases that can't be made."""
        room = _BATCH_BYTES - sum(pending.nbytes for pending in batch)
        while room > 0 and len(batch) < _BATCH_CASES and (run := next(waiting, None)):
            try:
                batch.append(self._pending(run))
                room -= batch[-1].nbytes
            except (InvalidCallError, TooLargeError) as error:
                yield farm_error(run, str(error))
            except Exception as error:  # an op may come from a user's file
                problem = describe_error(error, run.case.op)
                yield farm_error(run, f"could not make {run.case.id}: {problem}")

    def _pending(self, run: CaseRun) -> _Pending:
        limit = self._backend.limits.case_memory
        prepared = case_memory.checked(run, limit) if run.is_named else run.prepare()
        with self._memory_for(run):
            return _Pending(run, prepared, call_of(prepared))

    def _memory_for(self, run: CaseRun) -> AbstractContextManager[None]:
        limit = self._backend.limits.case_memory
        return case_memory.within(limit) if run.is_named else nullcontext()

    def _send(self, batch: deque[_Pending]) -> Iterator[CaseResult]:
        """Send the batch's first cases that share a timer, and take out those with an answer."""
        timeout, first = next(groupby((pending.call for pending in batch), self._timeout_for))
        current, calls = self._live_runner(), list(first)
        current.runner.limit_growth(self._room_for_runner(list(batch)[: len(calls)]))
        for outcome in current.runner.stream(calls, timeout, self._stop, self._stack_for):
            if not self._gets_another_try(batch[0], outcome):
                result = self._judge(batch.popleft(), outcome, current.log)
                if outcome.status in self._stack_for:
                    result.stack = current.runner.stack or _NO_SIGNAL
                yield result
        self._check_stop()

    def _room_for_runner(self, sent: list[_Pending]) -> int | None:
        """A tiled case is meant to take all that a runner may have."""
        if any(each.call.tiles for each in sent) or not any(each.run.is_named for each in sent):
            return None
        room = case_memory.room_within(self._backend.limits.case_memory)
        return max(room - sum(each.nbytes for each in sent), _LEAST_RUNNER_ROOM)

    def _timeout_for(self, call: Call) -> float:
        return timeout_for(call, self._backend.kind, self._timeout)

    def _judge(self, pending: _Pending, outcome: Outcome, log: list[CaseRun]) -> CaseResult:
        def judge(one: Outcome) -> CaseResult:
            return result_of(pending.run, pending.prepared, one, self._backend.allowances)

        if pending.call.library:
            name_custom_kernels(outcome, pending.run.case)
        if outcome.second or outcome.without_views:
            self._backend.view_ops.add(pending.run.case.op.name)
        try:
            with self._memory_for(pending.run):
                seen = judge_both(outcome, lambda one: judge_answers(one, judge))
        except TooLargeError as error:
            seen = farm_error(pending.run, str(error))
        except Exception as error:
            case = pending.run.case
            problem = f"could not judge {case.id}: {describe_error(error, case.op)}"
            seen = farm_error(pending.run, problem)
        seen.log, seen.position = log, len(log)
        log.append(pending.run)
        return seen

    def _gets_another_try(self, pending: _Pending, outcome: Outcome) -> bool:
        if outcome.status is Status.DEVICE_FAULT:
            raise DeviceFaultError(outcome.message)
        for each in filter(None, (outcome, outcome.second)):
            _rule_out_full_disk(each)
        if outcome.status not in _TRIES or asks_too_much(outcome, pending.prepared):
            return False
        pending.tries += 1
        if pending.tries < _TRIES[outcome.status]:
            return True
        if outcome.status is Status.KILLED:
            raise HostFaultError(f"something on this host keeps ending runners: {outcome.message}")
        # Another chip has memory of its own, and gets one try. Otherwise it costs one case.
        if self._backend.kind != "cpu" and not self._backend.is_retry:
            raise DeviceMemoryError(f"{pending.run.case.id}: {outcome.message}")
        return False

    def _live_runner(self) -> LoggedRunner:
        self._check_stop()
        if self._current is not None and self._current.runner.alive:
            return self._current
        backend, is_replacement = self._backend, self._current is not None
        self.close()
        self._current = backend.take_runner()
        # A runner that has been waiting may have died meanwhile, of no case's doing.
        if not backend.restarts_cheaply and self._failed_copy(self._current.runner):
            self.start_afresh()
            self._current = backend.take_runner()
            self._check_device(self._current.runner)
        elif backend.restarts_cheaply and is_replacement and backend.kind != "cpu":
            self._check_device(self._current.runner)
        if not self._current.runner.alive:  # Its runtime asks for a new process after every call.
            self.start_afresh()
            self._current = backend.take_runner()
        return self._current

    def _check_device(self, runner: Runner) -> None:
        """A chip that died would make a crash of every later case."""
        if trouble := self._failed_copy(runner):
            raise DeviceFaultError(f"in a new runner, the device failed a copy: {trouble}")

    def _failed_copy(self, runner: Runner) -> str | None:
        """What goes wrong in a call that needs no kernel."""
        echo = Call("x", {"x": _ECHOED}, mode=self._backend.describe().modes[0])
        outcomes = runner.run([echo], self._backend.limits.confirming_timeout, self._stop)
        self._check_stop()
        [outcome] = outcomes
        if outcome.status is Status.OK:
            return None if np.array_equal(outcome.outputs, [_ECHOED]) else "data came back changed"
        return None if runner.alive else outcome.message or outcome.status.value

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise StoppedError


def _rule_out_full_disk(outcome: Outcome) -> None:
    """Looking at the disk later won't do: an ended runner's files are removed, which makes room."""
    if outcome.status in (Status.RAISED, Status.ERROR_DROPPED, Status.CRASHED) and (
        said := _DISK_FULL.search(f"{outcome.message}\n{outcome.output}")
    ):
        raise DiskFullError(f"a kernel found a disk full: {said[0]}")
