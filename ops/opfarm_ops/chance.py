"""Judges a random op by its statistics.

A statistic gives many scores, one for each stretch of values or each distance between them. By the
bounds of Chernoff and Azuma, a right kernel takes a score past `z` with a chance of at most
`2 exp(-z^2 / 2)`. Unlike a normal approximation, that holds for few values and in the far tails.
A case's risk is shared evenly among its statistics, and then among their scores, which puts the
limit between 7.7 and 9.5. Rounding gets its room before a score is taken, and so costs no risk.

A `thorough` job in all of Paddle's modes has about 12,400 such cases on a device model, and so a
risk of 1.2e-8. Four of numpy's generators passed all of 5,624 cases, and used at most 0.62 of a
limit. With the risk raised to 0.1, they failed 9 of 2,400.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops.declaration import Statistic
from opfarm_ops.dtypes import Array
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.seeded_calls import seeded_calls

# At most this is the chance that a right kernel fails one case.
RISK_OF_A_CASE = 1e-12


@dataclass(frozen=True)
class Score:
    """A statistic's largest value, and the most that it may be."""

    statistic: Statistic
    value: float
    limit: float
    summary: str = ""

    @property
    def ok(self) -> bool:
        return self.value <= self.limit

    @property
    def share_of_limit(self) -> float | None:
        return self.value / self.limit if self.limit else None


def places_of(prepared: PreparedCase) -> dict[str, int | slice]:
    """The names that a statistic has for the outputs, and where each lies among them."""
    gradients, calls = prepared.case.wrt, seeded_calls(prepared.case, prepared.target)
    places: dict[str, int | slice] = {f"d{name}": at for at, name in enumerate(gradients)}
    count = len(prepared.outputs) // len(calls)
    for nth, call in enumerate(calls):
        start = len(gradients) + nth * count
        places[call.trial] = start if count == 1 else slice(start, start + count)
    return places


def statistics_of(prepared: PreparedCase) -> list[Statistic]:
    trials = [call.trial for call in seeded_calls(prepared.case, prepared.target)]
    dy = np.asarray(prepared.upstream[0], np.float64) if prepared.case.wrt else None
    formula = prepared.op.statistics
    return list(prepared.scope.with_context(trials=trials, dy=dy)(formula)) if formula else []


def limit_for(risk: float, scores: int) -> float:
    """Each score passes `z` with a chance of at most `2 exp(-z^2 / 2)`, and the chances add up."""
    return math.sqrt(2 * math.log(2 * max(scores, 1) / risk))


def deciding_score(prepared: PreparedCase, outputs: Sequence[Array]) -> Score | None:
    """The first that is beyond its limit, or else the one that is nearest to it."""
    widened = [each.astype(np.float64) for each in outputs]
    named = {name: widened[place] for name, place in places_of(prepared).items()}
    statistics = statistics_of(prepared)
    risk = RISK_OF_A_CASE / max(sum(not each.is_exact for each in statistics), 1)
    scores = []
    for statistic in statistics:
        scores.append(_score(statistic, named, risk))
        if not scores[-1].ok:
            return scores[-1]
    return max(scores, key=lambda score: score.share_of_limit or 0, default=None)


def _score(statistic: Statistic, outputs: dict[str, Any], risk: float) -> Score:
    def evaluate(source: str) -> Any:
        return eval(source, {"np": np, **outputs, **statistic.names})

    values = np.asarray(evaluate(statistic.source))
    largest = float(values.max(initial=0))
    limit = 0 if statistic.is_exact else limit_for(risk, values.size)
    if largest <= limit:
        return Score(statistic, largest, limit)
    summary = statistic.describe(evaluate, np.unravel_index(values.argmax(), values.shape))
    if statistic.is_exact:
        summary += f"; {np.count_nonzero(values):,} of {values.size:,} wrong"
    else:
        summary += f" (a score of {largest:.1f}, where chance explains {limit:.1f})"
    return Score(statistic, largest, limit, summary)
