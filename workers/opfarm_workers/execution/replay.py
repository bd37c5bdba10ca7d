"""Experiments in fresh runners: does a case fail alone, and if not, after what?"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import ENDS_PROCESS, CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.limits import seconds_for_size
from opfarm_workers.execution.sessions import RunnerSession

# A write past a buffer seldom kills at once. Made this many times, it nearly always does.
STRESS_REPEATS = 32
_SUSPECT_REPEATS = 4
_SUSPECT_WINDOWS = (1, 8, 64, 512)


class OutOfTimeError(Exception):
    """The shard's time for looking into failures is spent."""


class Replayer:
    """Every experiment is charged to one budget, and raises `OutOfTimeError` once that is spent."""

    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self.backend = backend
        self.stop = stop
        self.deadline = time.monotonic() + backend.limits.triage_budget
        self._known_prerequisites: list[CaseRun] = []

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def check_time(self) -> None:
        if not self.has_time:
            raise OutOfTimeError

    def replay(self, runs: Sequence[CaseRun]) -> list[CaseResult]:
        """Run these in one fresh runner, and stop at one that ends it."""
        self.check_time()
        results = self._in_fresh_runner(runs, lambda result: result.verdict in ENDS_PROCESS)
        self.backend.drop_runner()  # An experiment may well have spoilt it.
        return results

    def replay_batch(self, runs: Sequence[CaseRun], times: int) -> dict[CaseRun, list[CaseResult]]:
        """The same for several runs of each, free of charge. The runner goes on to other work."""
        found = defaultdict(list)
        repeated = [run for run in runs for _ in range(times)]
        for result in self._in_fresh_runner(repeated, lambda result: result.ended_runner):
            found[result.run].append(result)
        return dict(found)

    def replay_for_stack(self, runs: Sequence[CaseRun]) -> CaseResult:
        """The last result of a `replay` that is free of charge. A crash has its `stack`."""
        *_, last = self._in_fresh_runner(runs, lambda result: result.ended_runner, {Status.CRASHED})
        self.backend.drop_runner()
        return last

    def _in_fresh_runner(
        self,
        runs: Sequence[CaseRun],
        is_last: Callable[[CaseResult], bool],
        stack_for: Collection[Status] = (Status.TIMED_OUT,),
    ) -> list[CaseResult]:
        """It may have to compile again, so it gets the longer timer."""
        self.backend.drop_runner()
        timeout = self.backend.limits.confirming_timeout
        results: list[CaseResult] = []
        with RunnerSession(self.backend, self.stop, timeout, stack_for) as session:
            for result in session.run(runs):
                if result.run is not runs[-1]:
                    result.outcome.outputs = ()
                results.append(result)
                if is_last(result):
                    break
        return results

    def retry_timeout(self, run: CaseRun, timeout: float) -> CaseResult:
        """Run a case that timed out again, free of charge.

        A slow compile must never stand as a hang, and one hang must not spend the others' time.
        """
        started = time.monotonic()
        self.backend.drop_runner()
        with RunnerSession(self.backend, self.stop, timeout) as session:
            result = session.run_one(run)
        self.deadline += time.monotonic() - started
        return result

    def fails_after(self, earlier: Sequence[CaseRun], failure: CaseResult) -> bool:
        results = self.replay([*earlier, failure.run])
        return len(results) > len(earlier) and results[-1].fails_like(failure)

    def prerequisites_of(self, failure: CaseResult) -> list[CaseRun] | None:
        """The few predecessors after which a case fails again. None if it does not repeat."""
        earlier = failure.predecessors
        known = [run for run in earlier if run in self._known_prerequisites]
        like_it = [run for run in earlier if _shares_cell(run, failure.run)]
        tries = {tuple(some): None for some in (known, like_it, earlier) if some}
        enough = next((some for some in tries if self.fails_after(some, failure)), None)
        if enough is None:
            return None
        prerequisites = self._minimised(list(enough), failure)
        self._known_prerequisites += prerequisites
        return prerequisites

    def _minimised(self, candidates: list[CaseRun], failure: CaseResult) -> list[CaseRun]:
        """The shortest run of candidates that is enough ends in a needed one. Keep it; repeat."""
        needed: list[CaseRun] = []
        try:
            while candidates:
                too_few = 0
                while len(candidates) - too_few > 1:
                    middle = (too_few + len(candidates)) // 2
                    if self.fails_after([*candidates[:middle], *needed], failure):
                        del candidates[middle:]
                    else:
                        too_few = middle
                needed.insert(0, candidates.pop())
                if candidates and self.fails_after(needed, failure):
                    break
        except OutOfTimeError:
            return [*candidates, *needed]
        return needed

    def stress(self, run: CaseRun) -> CaseResult | None:
        """The crash that a case comes to when it is run many times, if any."""
        return self._culprit_among([run])

    def culprit_before(self, crash: CaseResult) -> CaseResult | None:
        """The crash of an earlier case that, given time, kills a runner with no other's help."""
        latest_first = crash.predecessors[::-1]
        start = 0
        for end in _SUSPECT_WINDOWS:
            if culprit := self._culprit_among(latest_first[start:end]):
                return culprit
            start = end
        return None

    def _culprit_among(self, suspects: list[CaseRun]) -> CaseResult | None:
        suspects = [run for run in suspects if not _is_own_stress(run)]
        if not suspects:
            return None
        repeats = max(_SUSPECT_REPEATS, STRESS_REPEATS // len(suspects))
        last = self.replay([run for run in suspects for _ in range(repeats)])[-1]
        if last.verdict is not Verdict.CRASH:
            return None
        if len(suspects) == 1:
            return last
        # Those after the crash had not run, and the nearest before it are the likeliest.
        ran = suspects[: suspects.index(last.run) + 1]
        half = (len(ran) + 1) // 2
        return self._culprit_among(ran[half:]) or self._culprit_among(ran[:half])


def _is_own_stress(run: CaseRun) -> bool:
    """A repeated, tiled or model-sized case takes seconds each time."""
    case = run.case
    return bool(case.repeats or case.tiles or (run.is_named and seconds_for_size(case.size)))


def _shares_cell(one: CaseRun, other: CaseRun) -> bool:
    first, second = one.case, other.case
    same_kernel = (first.op, first.dtype, first.variant) == (
        second.op,
        second.dtype,
        second.variant,
    )
    return same_kernel and one.target == other.target
