"""Whether a build is slower than its baseline. These are pure functions of the measured times.

A round times both builds, one right after the other and in random order, and gives their ratio.
Whatever the host does, equal builds then give a ratio above 1 with a chance of at most a half. So
the bounds are those of a sign test on the median ratio, which assumes nothing about the noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from statistics import median

from opfarm_models.messages.timings import Speed, SpeedComparison

# The chance that the bounds miss the true ratio for any of a job's cases.
RISK = 0.01
LEAST_FRESH_PAIRS = 2
MOST_FRESH_PAIRS = 4

Ratios = Sequence[float]


@dataclass(frozen=True)
class Rule:
    threshold: float
    cases: int  # of the whole job, which share the risk

    @property
    def least_rounds(self) -> int:
        """With fewer there are no bounds."""
        return next(rounds for rounds in count(1) if self._is_unlikely(0, rounds))

    def bounds(self, ratios: Ratios) -> tuple[float, float] | None:
        """For the median. They hold however often they are looked at while rounds are added."""
        ordered, rounds = sorted(ratios), len(ratios)
        outside = next(n for n in count() if not self._is_unlikely(n, rounds)) - 1
        return (ordered[outside], ordered[-1 - outside]) if outside >= 0 else None

    def speed_of(self, ratios: Ratios) -> Speed:
        low, high = self.bounds(ratios) or (0, math.inf)
        if low > self.threshold:
            return Speed.SLOWER
        if high > self.threshold:
            return Speed.UNKNOWN
        return Speed.FASTER if high < 1 and median(ratios) < 1 / self.threshold else Speed.UNCHANGED

    def is_settled(self, ratios: Ratios) -> bool:
        """A case that is surely no slower may yet be shown to be faster."""
        speed = self.speed_of(ratios)
        may_be_faster = speed is Speed.UNCHANGED and median(ratios) < 1 / self.threshold
        return speed is not Speed.UNKNOWN and not may_be_faster

    def _is_unlikely(self, heads: int, tosses: int) -> bool:
        """Whether a coin of unknown bias explains so few heads far better than a fair one does.

        By Ville's inequality, a fair coin ever gets there with a chance of at most the risk.
        """
        odds = math.log(2) * tosses - math.log((tosses + 1) * (math.comb(tosses, heads) or 1))
        return 2 * heads < tosses and odds >= math.log(self.cases / RISK)


def compare(pairs: Sequence[Ratios], rule: Rule) -> SpeedComparison:
    """`pairs` has the rounds of each pair of processes, in the order that they were started.

    Two processes of one build may differ for as long as they live. So the first pair can only
    clear a case, and a slowdown must show in the rounds of fresh pairs: pooled, and in two of them.
    """
    first, *fresh = pairs
    ratios = list(chain(*fresh)) if fresh else first
    speed, reason = rule.speed_of(ratios), ""
    agreeing = sum(median(each) > rule.threshold for each in fresh)
    is_disputed = len(fresh) == 1 and rule.speed_of(first) is Speed.SLOWER
    if is_disputed or (speed is Speed.SLOWER and agreeing < LEAST_FRESH_PAIRS):
        speed, reason = Speed.UNKNOWN, "it was slower in some processes, and not in enough others"
    elif speed is Speed.UNKNOWN:
        reason = f"too noisy to tell whether it is past {rule.threshold:g}x"
    low, high = rule.bounds(ratios) or (None, None)
    return SpeedComparison(
        speed=speed, reason=reason, ratio=median(ratios), low=low, high=high, rounds=len(ratios)
    )
