"""Whether one run of a case went worse than another."""

from opfarm_models.messages.kernels import (
    CORRUPTS_MEMORY,
    KILLS_PROCESS,
    LEAKS_MEMORY,
    WRITES_PAST_END,
)
from opfarm_models.messages.reports import Symptom
from opfarm_ops.vocabulary import WRONG, Verdict

# An error, or the number of wrong elements, must grow by this much to be worse.
MUCH_WORSE = 10

_WORST = (KILLS_PROCESS, CORRUPTS_MEMORY, WRITES_PAST_END, "hangs")
_SLIGHT = ("imprecise values", "biased values", "wrong sign of zero")
_NO_ANSWER = (
    *("NaN where", "infinity where", "raises", "changes an input"),
    *("wrong shape", "wrong dtype", "wrong number of outputs", "unusable outputs"),
)


def is_slight(cause: str) -> bool:
    return cause.startswith(_SLIGHT)


def rank(symptom: Symptom) -> int:
    """Not running at all is better than a wrong answer."""
    if symptom.verdict not in WRONG:
        return 0 if symptom.verdict is Verdict.PASS else 1
    if symptom.verdict in (Verdict.CRASH, Verdict.TIMEOUT) or symptom.cause in _WORST:
        return 5
    if is_slight(symptom.cause) or symptom.cause == LEAKS_MEMORY:
        return 2
    return 4 if symptom.cause.startswith(_NO_ANSWER) else 3


def has_wrong_values(symptom: Symptom) -> bool:
    """As opposed to no answer at all."""
    return rank(symptom) in (2, 3)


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
