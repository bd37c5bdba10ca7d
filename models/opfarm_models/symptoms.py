"""Whether one run of a case went worse than another."""

from collections.abc import Iterable
from enum import IntEnum, auto

from opfarm_models.messages.kernels import (
    CORRUPTS_MEMORY,
    KILLS_PROCESS,
    LEAKS_MEMORY,
    MISDECLARED,
    STRAY_WRITES,
)
from opfarm_models.messages.reports import FailureSummary, Symptom
from opfarm_ops.vocabulary import WRONG, Verdict

# An error, or the number of wrong elements, must grow by this much to be worse.
MUCH_WORSE = 10

_WORST = (KILLS_PROCESS, CORRUPTS_MEMORY, *STRAY_WRITES, "hangs")
_RIGHT_VALUES = (LEAKS_MEMORY, MISDECLARED)
_SLIGHT = ("imprecise values", "biased values", "wrong sign of zero")
_NO_NUMBER_IS_RIGHT = ("a number where NaN", "a finite value where infinity")
_NO_ANSWER = (
    *("NaN where", "infinity where", "raises", "changes an input"),
    *("wrong shape", "wrong dtype", "wrong number of outputs", "unusable outputs"),
)


class Rank(IntEnum):
    """From best to worst. Not running at all is better than a wrong answer."""

    PASSES = auto()
    DOES_NOT_RUN = auto()
    FAILS_WITH_RIGHT_VALUES = auto()
    SLIGHTLY_WRONG = auto()
    WRONG_VALUES = auto()
    NO_ANSWER = auto()
    DAMAGES_PROCESS = auto()


def is_slight(cause: str) -> bool:
    return cause.startswith(_SLIGHT)


def rank(symptom: Symptom) -> Rank:
    if symptom.verdict not in WRONG:
        return Rank.PASSES if symptom.verdict is Verdict.PASS else Rank.DOES_NOT_RUN
    if symptom.verdict in (Verdict.CRASH, Verdict.TIMEOUT) or symptom.cause in _WORST:
        return Rank.DAMAGES_PROCESS
    if symptom.cause in _RIGHT_VALUES:
        return Rank.FAILS_WITH_RIGHT_VALUES
    if is_slight(symptom.cause):
        return Rank.SLIGHTLY_WRONG
    return Rank.NO_ANSWER if symptom.cause.startswith(_NO_ANSWER) else Rank.WRONG_VALUES


def has_wrong_values(symptom: Symptom) -> bool:
    """As opposed to no answer at all."""
    return rank(symptom) in (Rank.SLIGHTLY_WRONG, Rank.WRONG_VALUES)


def is_off_scale(
    verdict: Verdict, worst_error: float | None, failures: Iterable[FailureSummary]
) -> bool:
    """Whether a cell goes wrong in a way that its `worst_error` does not measure.

    That figure leaves out NaNs, infinities, crashes and exact ops, so it may be a passing case's.
    """
    return verdict in WRONG and ((worst_error or 0) <= 1 or any(map(_has_no_size, failures)))


def _has_no_size(failure: FailureSummary) -> bool:
    """The cause alone may not tell: a NaN beside a number that is far off is `wrong values`."""
    if failure.has_non_finite or failure.cause.startswith(_NO_NUMBER_IS_RIGHT):
        return True
    return rank(Symptom(verdict=failure.verdict, cause=failure.cause)) >= Rank.NO_ANSWER


def worded_like(symptom: Symptom, other: Symptom) -> Symptom:
    """With its former cause, if the other has only such a one. New words are no new failure."""
    if symptom.former_cause and not other.former_cause:
        return symptom.model_copy(update={"cause": symptom.former_cause})
    return symptom


def is_worse(after: Symptom, before: Symptom) -> bool:
    if after.verdict is Verdict.PASS:
        return False
    after, before = worded_like(after, before), worded_like(before, after)
    if rank(after) != rank(before):
        return rank(after) > rank(before)
    return _has_grown(after.error, before.error) or _has_grown(after.wrong, before.wrong)


def _has_grown(after: float | None, before: float | None) -> bool:
    return bool(after and before and after >= MUCH_WORSE * before)
