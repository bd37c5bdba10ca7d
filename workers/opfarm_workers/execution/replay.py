"""Experiments in fresh runners: does a case fail alone, and if not, after what?"""

import threading
import time
from collections.abc import Sequence

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import DEATHS, Observation, Subject
from opfarm_workers.execution.sessions import RunnerSession

# A write past a buffer seldom kills at once. Made this many times, it nearly always does.
HAMMER_BLOWS = 32
_SUSPECT_BLOWS = 4
_SUSPECT_WINDOWS = (1, 8, 64, 512)


class OutOfTimeError(Exception):
    """The shard's time for looking into failures is spent."""


class Replayer:
    """Every experiment is charged to one budget, and raises `OutOfTimeError` once that is spent."""

    def __init__(self, bench: Backend, stop: threading.Event) -> None:
        self.bench = bench
        self.stop = stop
        self.deadline = time.monotonic() + bench.limits.triage_budget
        self._known_needs: list[Subject] = []

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def check_time(self) -> None:
        if not self.has_time:
            raise OutOfTimeError

    def replay(self, subjects: Sequence[Subject]) -> list[Observation]:
        """Run these in one fresh runner, and stop at one that ends it.

        A fresh runner may have to compile again, so it gets the longer timer.
        """
        self.check_time()
        timeout = self.bench.limits.confirming_timeout
        observations: list[Observation] = []
        with RunnerSession(self.bench, self.stop, timeout) as session:
            for observation in session.run(subjects):
                if observation.subject is not subjects[-1]:
                    observation.outcome.outputs = ()
                observations.append(observation)
                if observation.verdict in DEATHS:
                    break
        return observations

    def wait_out(self, subject: Subject, timeout: float) -> Observation:
        """Run a case that timed out again, free of charge.

        A slow compile must never stand as a hang, and one hang must not spend the others' time.
        """
        started = time.monotonic()
        with RunnerSession(self.bench, self.stop, timeout) as session:
            [observation] = session.run([subject])
        self.deadline += time.monotonic() - started
        return observation

    def fails_after(self, earlier: Sequence[Subject], failure: Observation) -> bool:
        observations = self.replay([*earlier, failure.subject])
        return len(observations) > len(earlier) and observations[-1].fails_like(failure)

    def needs_of(self, failure: Observation) -> list[Subject] | None:
        """The few predecessors after which a case fails again. None if it does not repeat."""
        earlier = failure.predecessors
        known = [subject for subject in earlier if subject in self._known_needs]
        like_it = [subject for subject in earlier if _shares_cell(subject, failure.subject)]
        tries = {tuple(some): None for some in (known, like_it, earlier) if some}
        enough = next((some for some in tries if self.fails_after(some, failure)), None)
        if enough is None:
            return None
        needs = self._minimised(list(enough), failure)
        self._known_needs += needs
        return needs

    def _minimised(self, candidates: list[Subject], failure: Observation) -> list[Subject]:
        """The shortest run of candidates that is enough ends in a needed one. Keep it; repeat."""
        needed: list[Subject] = []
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

    def hammer(self, subject: Subject) -> Observation | None:
        """The crash that a case comes to when it is run many times, if any."""
        return self._corrupter_among([subject])

    def corrupter_before(self, crash: Observation) -> Observation | None:
        """The crash of an earlier case that, given time, kills a runner with no other's help."""
        latest_first = crash.predecessors[::-1]
        start = 0
        for end in _SUSPECT_WINDOWS:
            if guilty := self._corrupter_among(latest_first[start:end]):
                return guilty
            start = end
        return None

    def _corrupter_among(self, suspects: list[Subject]) -> Observation | None:
        if not suspects:
            return None
        blows = max(_SUSPECT_BLOWS, HAMMER_BLOWS // len(suspects))
        last = self.replay([subject for subject in suspects for _ in range(blows)])[-1]
        if last.verdict is not Verdict.CRASH:
            return None
        if len(suspects) == 1:
            return last
        # Those after the crash had not run, and the nearest before it are the likeliest.
        ran = suspects[: suspects.index(last.subject) + 1]
        half = (len(ran) + 1) // 2
        return self._corrupter_among(ran[half:]) or self._corrupter_among(ran[:half])


def _shares_cell(one: Subject, other: Subject) -> bool:
    first, second = one.case, other.case
    same_kernel = (first.op, first.dtype, first.variant) == (
        second.op,
        second.dtype,
        second.variant,
    )
    return same_kernel and one.target == other.target
