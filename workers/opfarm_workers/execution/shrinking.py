"""Looks for a smaller case that fails for the same cause."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from opfarm_ops.shrinking import smaller
from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Array, Status
from opfarm_workers.execution import case_memory
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.limits import seconds_for_size
from opfarm_workers.execution.replay import OutOfTimeError, Replayer
from opfarm_workers.execution.sessions import RunnerSession

_MOST_CANDIDATES = 150
_SHARE_OF_BUDGET = 0.1
_CLEAR_MISS = 8  # times the error budget
_PASSES_CHECKED = 4


def shrink(groups: list[CaseGroup], replayer: Replayer) -> None:
    """Replace each confirmed group's representative, for as long as the budget lasts.

    A hang is left as it is: every step towards a smaller one would cost a kill timer.
    """
    with RunnerSession(replayer.backend, replayer.stop) as shared, suppress(OutOfTimeError):
        for group in sorted(groups, key=lambda group: group.representative.run.simplicity):
            if group.confirmed and group.verdict is not Verdict.TIMEOUT:
                replayer.check_time()
                group.shrink_to(_shrunk(group, replayer, shared))


def smaller_failures(
    groups: Mapping[CaseGroup, CellRecord], replayer: Replayer
) -> dict[CaseGroup, CaseResult]:
    """For wrong answers, in the runner that is at hand. Another has yet to confirm each.

    It stops halfway to the deadline, which leaves time for confirming.
    """
    end = (time.monotonic() + replayer.deadline) / 2
    found = {}
    with RunnerSession(replayer.backend, replayer.stop) as session:
        for group in sorted(groups, key=lambda group: group.representative.run.simplicity):
            first = group.representative
            least = _descend(first, session.run_one, min(end, _deadline(first, replayer)), replayer)
            if least is not first and not _is_spoilt(groups[group], session):
                found[group] = least
    return found


def _is_spoilt(record: CellRecord, session: RunnerSession) -> bool:
    """Whether a case that passed fails now. Any smaller case would then seem to fail too."""
    passed = [run for run, seen in record.seen.items() if seen.verdict is Verdict.PASS]
    simplest = sorted(passed, key=lambda run: run.simplicity)[:_PASSES_CHECKED]
    return any(session.run_one(run).is_fault for run in simplest)


def _deadline(failure: CaseResult, replayer: Replayer) -> float:
    allowed = _SHARE_OF_BUDGET * replayer.backend.limits.triage_budget
    allowed += seconds_for_size(failure.run.case.size)
    return min(replayer.deadline, time.monotonic() + allowed)


def _shrunk(group: CaseGroup, replayer: Replayer, shared: RunnerSession) -> CaseResult:
    def in_fresh_runner(run: CaseRun) -> CaseResult:
        last = replayer.replay([*group.prerequisites, *[run] * group.times])[-1]
        return last if last.run is run else CaseResult(run, last.outcome, Verdict.ERROR)

    first = group.representative
    deadline = _deadline(first, replayer)
    if group.prerequisites or group.verdict is Verdict.CRASH:
        return _descend(first, in_fresh_runner, deadline, replayer)
    least = _descend(first, shared.run_one, deadline, replayer)
    if least is first:
        return first
    # It is shown, scripted and sent to other chips as a case that fails alone, and every time.
    alone = replayer.replay([least.run] * 2)
    return alone[0] if all(each.fails_like(first) for each in alone) else first


def _descend(
    failure: CaseResult,
    try_case: Callable[[CaseRun], CaseResult],
    deadline: float,
    replayer: Replayer,
) -> CaseResult:
    """Take the first smaller case that fails alike, and start again from there."""
    least, candidates = failure, _candidates(failure, replayer)
    with suppress(OutOfTimeError):
        for _ in range(_MOST_CANDIDATES):
            if time.monotonic() >= deadline or not (run := _next(candidates, replayer)):
                break
            result = try_case(run)
            if result.ended_runner and not replayer.backend.restarts_cheaply:
                break
            if result.fails_like(failure) and _keeps_error_large(result, failure):
                least, candidates = result, _candidates(result, replayer)
    return least


def _keeps_error_large(smaller_one: CaseResult, first: CaseResult) -> bool:
    """A sum that is badly off must not shrink to the length at which it barely misses."""
    wanted = min((first.worst_error or 0) / 2, _CLEAR_MISS)
    return smaller_one.worst_error is None or smaller_one.worst_error >= wanted


def _next(candidates: Iterator[CaseRun], replayer: Replayer) -> CaseRun | None:
    try:
        with case_memory.within(replayer.backend.limits.case_memory):
            return next(candidates, None)
    except Exception:  # an op may come from a user's file, and its failure is still worth reporting
        return None


def _candidates(failure: CaseResult, replayer: Replayer) -> Iterator[CaseRun]:
    case, target = failure.run.case, failure.run.target
    for candidate in smaller(case, target, _wrong_elements(failure, replayer)):
        yield replace(failure.run, case=candidate)


def _wrong_elements(failure: CaseResult, replayer: Replayer) -> Array | None:
    if failure.outcome.status is not Status.OK or not failure.run.case.op.elementwise:
        return None
    mismatch = failure.mismatch(replayer.backend.allowances)
    return mismatch.wrong if mismatch else None
