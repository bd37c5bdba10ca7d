"""One build's part in a timing: judging the cases, and then holding a runner that times them."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Call, Outcome, Status, Turn
from opfarm_workers.execution import Backend, DeviceFaultError, StoppedError
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.limits import timeout_for
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.runners import Runner

_VERDICTS = {Status.CRASHED: Verdict.CRASH, Status.TIMED_OUT: Verdict.TIMEOUT}
_REASON_CHARS = 400


class NotTimedError(Exception):
    def __init__(self, build: "TimedBuild", outcome: Outcome) -> None:
        said = " ".join(outcome.message.split())[:_REASON_CHARS] or outcome.status.value
        self.build = build
        self.verdict = _VERDICTS.get(outcome.status, Verdict.PASS)
        # No build could have it timed, so that leaves nothing in doubt.
        self.is_by_design = outcome.status is Status.NOT_TIMED
        super().__init__(said if self.is_by_design else f"when the call was repeated: {said}")


class TimedBuild:
    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self.backend = backend
        self._stop = stop
        self._runner: Runner | None = None
        self._timeout = backend.limits.confirming_timeout

    def judge(self, runs: Sequence[CaseRun]) -> Iterator[CaseResult]:
        """With all of a runner's checks. A slow start is saved by timing in the same runner."""
        with RunnerSession(self.backend, self._stop) as session:
            session.start_afresh()  # A kept runner has a past that the other build's lacks.
            has_fault = False
            for result in session.run(runs):
                has_fault |= result.is_fault
                yield result
            if has_fault:  # It may have written anywhere.
                session.start_afresh()

    def start(self) -> Runner:
        if not (self._runner and self._runner.alive):
            self.close()
            self._runner = self.backend.take_runner().runner
            self._runner.limit_growth(None)  # That was for the last case that it judged.
        return self._runner

    def load(self, call: Call) -> None:
        """Its first call may compile or allocate, and is not counted."""
        seconds = timeout_for(call, self.backend.kind, self.backend.limits.confirming_timeout)
        self._timeout = 2 * seconds  # A turn makes even the slowest call twice.
        self._ask(self.start(), replace(call, turn=Turn()))

    def time(self, turn: Turn) -> float:
        """The seconds of one call of the case that was loaded last."""
        assert self._runner
        return max(self._ask(self._runner, Call("", turn=turn)).nanoseconds, 1) / turn.calls / 1e9

    def close(self) -> None:
        """The runner is never kept, since its checks are off."""
        if self._runner:
            self._runner.close()
        self._runner = None

    def forget_layout(self) -> None:
        """Runners that are forked from one process have their libraries at the same addresses."""
        self.close()
        self.backend.close()

    def _ask(self, runner: Runner, call: Call) -> Outcome:
        outcomes = runner.run([call], self._timeout, self._stop)
        if self._stop.is_set():
            raise StoppedError
        [outcome] = outcomes
        if outcome.status is Status.DEVICE_FAULT:
            raise DeviceFaultError(outcome.message)
        if outcome.status is not Status.OK:
            raise NotTimedError(self, outcome)
        return outcome
