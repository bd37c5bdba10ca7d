"""A call that made a view is made again without, so that it reaches the device's own kernel."""

from collections.abc import Callable

from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Kernel, Outcome, Status
from opfarm_workers.execution.case_results import CaseResult


def judge_both(outcome: Outcome, judge: Callable[[Outcome], CaseResult]) -> CaseResult:
    """The first run that is wrong, or else the first, with what the second adds to it."""
    again, outcome.second = outcome.second, None
    first = judge(outcome)
    if again is None or first.is_fault:
        return first
    second = judge(again)
    if second.is_fault or second.verdict is Verdict.ERROR:
        return second
    ran, on_host = _kernels(outcome)
    more, lacking = _kernels(again)
    if second.verdict is Verdict.PASS and again.status is Status.OK:
        ran += more
        first.allowances = tuple(dict.fromkeys([*first.allowances, *second.allowances]))
        first.conventions = tuple(dict.fromkeys([*first.conventions, *second.conventions]))
        if first.verdict is Verdict.PASS and (second.worst_error or 0) > (first.worst_error or 0):
            first.worst_error, first.digest = second.worst_error, second.digest
    outcome.name_kernels(ran, on_host + lacking)
    return first


def _kernels(outcome: Outcome) -> tuple[list[Kernel], list[Kernel]]:
    """All, and those on the host."""
    dtypes = outcome.dtypes or [""] * len(outcome.kernels)
    named = list(zip(outcome.kernels, dtypes, strict=False))
    return named, [each for each in named if each[0] in outcome.host_kernels]
