"""Which conventions a pass could not have done without."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from opfarm_ops.accuracy import Accuracy
from opfarm_ops.allowances import Allowance
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.dtypes import Array
from opfarm_ops.judge import Judgement, judge
from opfarm_ops.prepared_cases import PreparedCase


def needed_conventions(
    prepared: PreparedCase,
    outputs: Sequence[Array],
    passed: Judgement,
    allowances: Sequence[Allowance],
    accuracy: Accuracy,
) -> tuple[str, ...]:
    """Their reasons. Each is left out in turn, and stays out if the outputs pass just as well."""
    if prepared.allows_anything:
        return undefined_by(prepared)

    def passes_under(conventions: list[Convention]) -> bool:
        case = replace(prepared.case, op=_with_only(prepared.case.op, tuple(conventions)))
        try:
            again = PreparedCase(case, prepared.target, prepared.inputs)
            verdict = judge(again, outputs, allowances, accuracy)
        except Exception:  # The op's own reference may not take these arguments.
            return False
        return verdict.ok and set(verdict.allowances) <= set(passed.allowances)

    kept, needed = prepared.conventions, []
    for convention in prepared.conventions:
        if _could_matter(convention, bool(prepared.case.wrt), passed):
            others = [each for each in kept if each is not convention]
            if passes_under(others):
                kept = others
            else:
                needed.append(convention.reason)
    return tuple(needed)


@lru_cache(maxsize=64)
def _with_only(op: Op, conventions: tuple[Convention, ...]) -> Op:
    return replace(op, conventions=conventions)


def undefined_by(prepared: PreparedCase) -> tuple[str, ...]:
    """The reasons of the conventions under which the call may do anything."""
    return tuple(each.reason for each in prepared.conventions if each.anything)


def _could_matter(convention: Convention, is_gradient: bool, passed: Judgement) -> bool:
    """Judging again is costly, and most conventions leave most cases alone."""
    replaced: list[object] = [convention.reference, convention.result, convention.budget]
    answers: list[object] = [convention.also, convention.unspecified]
    replaced.append(convention.verify)
    if is_gradient:
        replaced += [convention.gradient, convention.gradient_budget]
        answers = [convention.also_gradient, convention.unspecified_gradient]
    return any(replaced) or (passed.took_other_answer and any(answers))
