"""Comparing two runs of a cell, case by case."""

from collections.abc import Iterable, Mapping

from opfarm_models.messages.jobs import Change
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

# Not running at all is better than a wrong answer. No wrong answer is better than another.
_BADNESS = {
    Verdict.PASS: 0,
    Verdict.UNSUPPORTED: 1,
    Verdict.FALLBACK: 1,
    Verdict.FLAKY: 2,
    **dict.fromkeys(KERNEL_FAULTS, 2),
}


def of_case(before: Verdict | None, after: Verdict) -> Change | None:
    """`before` is None if the baseline did not run the case."""
    if after is Verdict.ERROR:
        return None
    if before is None or before is Verdict.ERROR:
        return None if after in (Verdict.PASS, Verdict.UNSUPPORTED) else Change.UNKNOWN
    if _BADNESS[after] > _BADNESS[before]:
        return Change.NEW
    if after is Verdict.PASS:
        return None if before in (Verdict.PASS, Verdict.UNSUPPORTED) else Change.FIXED
    return None if after is Verdict.UNSUPPORTED else Change.STILL


def of_cases(before: Mapping[str, Verdict], after: Mapping[str, Verdict]) -> dict[str, Change]:
    changes = ((case, of_case(before.get(case), verdict)) for case, verdict in after.items())
    return {case: change for case, change in changes if change}


def overall(changes: Iterable[Change | None]) -> Change | None:
    present = set(changes)
    return next((change for change in Change if change in present), None)
