"""Comparing results whose accuracy is not strict, or is not the same on both sides."""

from collections.abc import Mapping

from opfarm_models.messages.accuracy import rule_for
from opfarm_models.messages.reports import PASSED, Symptom
from opfarm_models.symptoms import has_wrong_values
from opfarm_models.tables.results import Result
from opfarm_ops.accuracy import CANN, TABLE
from opfarm_ops.vocabulary import WRONG, Verdict

# An error that the accuracy lets through is reported once it has grown by this much.
GROWTH = 2


def was_needed(result: Result) -> bool:
    """Whether a case passed only by its job's accuracy."""
    return CANN.name in result.allowances or TABLE in result.allowances


def differs(one: Result, other: Result) -> bool:
    """For two results of one cell."""
    cell = one.cell
    return len({rule_for(each.job.spec.accuracy, cell.op, cell.dtype) for each in (one, other)}) > 1


def restated(before: Symptom, after: Symptom) -> Symptom | None:
    """What a run that was judged by another accuracy would be by that of `after`.

    None if only running it again can tell. No accuracy changes a pass within the budget, a crash,
    an exception, a wrong shape, or the result of an exact op.
    """
    if not (after.digest and (before.digest or has_wrong_values(before))):
        return before
    if before.digest == after.digest:
        return after
    if after.verdict in WRONG:
        return None
    # It may only have been let through, so it is not called fixed.
    return before.model_copy(update={"verdict": Verdict.PASS})


def growth(
    symptoms: Mapping[str, Symptom], baseline: Mapping[str, Symptom]
) -> tuple[str, float | None, float] | None:
    """The passing case whose error has grown most, with that error before and after."""
    grown: list[tuple[str, float | None, float]] = []
    for case, after in symptoms.items():
        before = baseline.get(case)
        if after.verdict is not Verdict.PASS or not after.error or not before:
            continue
        if before.error and after.error >= GROWTH * before.error:
            grown.append((case, before.error, after.error))
        elif before == PASSED:
            grown.append((case, None, after.error))
    return max(grown, key=lambda each: each[2] / (each[1] or 1), default=None)
