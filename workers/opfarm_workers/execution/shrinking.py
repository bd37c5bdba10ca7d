"""Looks for a smaller case that fails for the same cause."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.shrinking import smaller
from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Array, Status
from opfarm_workers.execution.case_results import Observation, Subject
from opfarm_workers.execution.failure_groups import Finding
from opfarm_workers.execution.replay import OutOfTimeError, Replayer
from opfarm_workers.execution.sessions import RunnerSession

_MOST_CANDIDATES = 150
_SHARE_OF_BUDGET = 0.1
_CLEAR_MISS = 8  # times the error budget


def shrink(findings: list[Finding], replayer: Replayer) -> None:
    """Replace what each confirmed finding shows, for as long as the budget lasts.

    A hang is left as it is: every step towards a smaller one would cost a kill timer.
    """
    with RunnerSession(replayer.bench, replayer.stop) as shared, suppress(OutOfTimeError):
        for finding in sorted(findings, key=lambda finding: finding.shown.subject.plainness):
            if finding.confirmed and finding.verdict is not Verdict.TIMEOUT:
                replayer.check_time()
                finding.shown = _shrunk(finding, replayer, shared)


def _shrunk(finding: Finding, replayer: Replayer, shared: RunnerSession) -> Observation:
    def in_fresh_runner(subject: Subject) -> Observation:
        last = replayer.replay([*finding.needs, *[subject] * finding.times])[-1]
        return last if last.subject is subject else _unreached(subject, last)

    def in_shared_runner(subject: Subject) -> Observation:
        [observation] = shared.run([subject])
        return observation

    first = finding.shown
    allowed = _SHARE_OF_BUDGET * replayer.bench.limits.triage_budget
    deadline = min(replayer.deadline, time.monotonic() + allowed)
    if finding.needs or finding.verdict is Verdict.CRASH:
        return _descend(first, in_fresh_runner, deadline, replayer)
    least = _descend(first, in_shared_runner, deadline, replayer)
    if least is first:
        return first
    # It is shown, scripted and sent to other chips as a case that fails alone, and every time.
    alone = replayer.replay([least.subject] * 2)
    return alone[0] if all(each.fails_like(first) for each in alone) else first


def _unreached(subject: Subject, last: Observation) -> Observation:
    return Observation(subject, last.outcome, Verdict.ERROR)


def _descend(
    failure: Observation, run: Callable[[Subject], Observation], deadline: float, replayer: Replayer
) -> Observation:
    """Take the first smaller case that fails alike, and start again from there."""
    least, candidates = failure, _candidates(failure, replayer)
    with suppress(OutOfTimeError):
        for _ in range(_MOST_CANDIDATES):
            if time.monotonic() >= deadline or not (subject := _next(candidates)):
                break
            observation = run(subject)
            if observation.fails_like(failure) and _is_as_telling(observation, failure):
                least, candidates = observation, _candidates(observation, replayer)
    return least


def _is_as_telling(smaller_one: Observation, first: Observation) -> bool:
    """A sum that is badly off must not shrink to the length at which it barely misses."""
    wanted = min((first.worst_error or 0) / 2, _CLEAR_MISS)
    return smaller_one.worst_error is None or smaller_one.worst_error >= wanted


def _next(candidates: Iterator[Subject]) -> Subject | None:
    try:
        return next(candidates, None)
    except Exception:  # an op may come from a user's file, and its failure is still worth reporting
        return None


def _candidates(failure: Observation, replayer: Replayer) -> Iterator[Subject]:
    case, target = failure.subject.case, failure.subject.target
    for candidate in smaller(case, target, _wrong_elements(failure, replayer)):
        yield Subject(candidate, target)


def _wrong_elements(failure: Observation, replayer: Replayer) -> Array | None:
    if failure.outcome.status is not Status.OK:
        return None
    trial = PreparedCase(failure.subject.case, failure.subject.target)
    mismatch = judge(trial, failure.outcome.outputs, replayer.bench.allowances).mismatch
    return mismatch.wrong if mismatch else None
