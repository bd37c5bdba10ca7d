"""Kernel times in the order in which they need attention. These are pure functions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opfarm_models.messages.timings import Speed, TimingView
from opfarm_ops.vocabulary import WRONG, Verdict


@dataclass(frozen=True)
class Series:
    """One case in one place, the newest commit first."""

    timings: list[TimingView]

    @property
    def newest(self) -> TimingView:
        return self.timings[0]

    @property
    def slowdown(self) -> TimingView | None:
        """The next commit is compared with the slow one, so `unchanged` does not end it."""
        last = next((t for t in self.timings if t.speed in (Speed.SLOWER, Speed.FASTER)), None)
        return last if last and last.speed is Speed.SLOWER else None


def of_job(timings: Iterable[TimingView]) -> list[Series]:
    return sorted((Series([timing]) for timing in timings), key=_urgency)


def of_branch(newest_first: Iterable[TimingView]) -> list[Series]:
    found = defaultdict(list)
    for timing in newest_first:
        found[timing.op, timing.case, timing.place, timing.project].append(timing)
    return sorted((Series(found[key]) for key in sorted(found)), key=_urgency)


def _urgency(series: Series) -> tuple[int, float]:
    """Slowdowns, the largest first; then wrong answers, what is in doubt, and the rest."""
    slowdown, newest = series.slowdown, series.newest
    if slowdown and slowdown.comparison:
        return 0, -(slowdown.comparison.ratio or 0)
    if newest.verdict in WRONG:
        return 1, 0
    if newest.verdict is Verdict.ERROR or newest.speed is Speed.UNKNOWN:
        return 2, 0
    return (3 if newest.seconds else 4), newest.speed is not Speed.FASTER
