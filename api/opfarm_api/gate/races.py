"""Telling a new fault from an old, unsteady one.

docs/explanation/workflows-measured.md has the error rates.
"""

from collections.abc import Sequence
from math import comb

from opfarm_models.messages.reports import Symptom
from opfarm_models.symptoms import is_worse
from opfarm_ops.vocabulary import WRONG

# The runs on each build in each round. The first is enough for a kernel that is always wrong.
ROUNDS = (40, 200, 2000)
# The chance, in one test, that two builds that are alike seem to differ.
SIGNIFICANCE = 1e-4
# A race that both builds have is worse only if it has become this many times as frequent.
MORE_OFTEN = 5


def is_proven_worse(ours: Sequence[Symptom], theirs: Sequence[Symptom]) -> bool:
    """Whether we often go worse than they ever do, or go wrong far more often."""
    if _is_significant(count_worse(ours, theirs), len(ours), 0, len(theirs)):
        return True
    counts = (_faults(ours), len(ours), _faults(theirs), len(theirs))
    return is_more_frequent(ours, theirs) and _is_significant(*counts)


def count_worse(ours: Sequence[Symptom], theirs: Sequence[Symptom]) -> int:
    distinct = set(theirs)
    return sum(all(is_worse(each, other) for other in distinct) for each in ours)


def is_more_frequent(ours: Sequence[Symptom], theirs: Sequence[Symptom]) -> bool:
    return _faults(ours) > 0 and _faults(ours) * len(theirs) >= MORE_OFTEN * _faults(theirs) * len(
        ours
    )


def _faults(runs: Sequence[Symptom]) -> int:
    return sum(each.verdict in WRONG for each in runs)


def _is_significant(ours: int, our_runs: int, theirs: int, their_runs: int) -> bool:
    """Fisher's exact test, one-sided: the chance that so many of all the faults fall to us."""
    faults = ours + theirs
    as_many = sum(comb(our_runs, n) * comb(their_runs, faults - n) for n in range(ours, faults + 1))
    return as_many / comb(our_runs + their_runs, faults) < SIGNIFICANCE
