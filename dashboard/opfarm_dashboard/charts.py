"""The geometry of the charts: a cell's worst error, and a case's time.

A run that has no figure sits in a band above the scale, where it can't be taken for a good one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from opfarm_models.messages.results import ResultView
from opfarm_models.messages.timings import TimingView, duration

Run = TypeVar("Run", ResultView, TimingView)

_HEIGHT, _TOP, _BOTTOM = 230, 40, 28
_BAND_Y = 14
_FLOOR_POWER = -2
_CEILING_POWER = 6
_MAX_TICKS = 5
_MAX_LABELS = 9


class Point(NamedTuple, Generic[Run]):
    x: str  # in percent, so that the chart fits any width
    y: float | None  # None if it has no figure
    label: str
    run: Run


@dataclass(frozen=True)
class Chart(Generic[Run]):
    points: list[Point[Run]]
    ticks: list[tuple[float, str]]
    y_of: Callable[[float], float]
    height: int = _HEIGHT
    band_y: int = _BAND_Y

    @property
    def segments(self) -> list[tuple[Point[Run], Point[Run]]]:
        """No line is drawn across a run that has no figure."""
        return [(start, end) for start, end in pairwise(self.points) if start.y and end.y]


def worst_errors(oldest_first: Sequence[ResultView]) -> Chart[ResultView] | None:
    """On a log scale, as a share of the budget."""
    errors = [None if result.off_scale else result.worst_error for result in oldest_first]
    powers = [_power(error) for error in errors if error is not None]
    if not (powers or any(result.off_scale for result in oldest_first)):
        return None
    top = math.ceil(max([1, *powers]))

    def y_of(error: float) -> float:
        return _y((_power(error) - _FLOOR_POWER) / (top - _FLOOR_POWER))

    step = math.ceil((top - _FLOOR_POWER + 1) / _MAX_TICKS)
    ticks = [(y_of(10**power), _tick(power)) for power in range(_FLOOR_POWER, top + 1, step)]
    return Chart(_points(oldest_first, errors, y_of), ticks, y_of)


def _power(error: float) -> float:
    return min(math.log10(max(error, 10**_FLOOR_POWER)), _CEILING_POWER)


def _tick(power: int) -> str:
    edge = {_FLOOR_POWER: "≤ ", _CEILING_POWER: "≥ "}.get(power, "")
    return f"{edge}{10**power:,}×"


def times(oldest_first: Sequence[TimingView]) -> Chart[TimingView] | None:
    """From zero, so that a step looks as large as it is."""
    if not (longest := max((each.seconds or 0 for each in oldest_first), default=0)):
        return None
    power = 10 ** math.floor(math.log10(longest / _MAX_TICKS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if n * power * _MAX_TICKS > 1.1 * longest)
    steps = math.ceil(1.1 * longest / step)

    def y_of(seconds: float) -> float:
        return _y(min(seconds / (steps * step), 1))

    ticks = [(y_of(n * step), duration(n * step) if n else "0") for n in range(steps + 1)]
    return Chart(_points(oldest_first, [each.seconds for each in oldest_first], y_of), ticks, y_of)


def _y(share: float) -> float:
    return round(_TOP + (1 - share) * (_HEIGHT - _TOP - _BOTTOM), 1)


def _points(
    runs: Sequence[Run], figures: Sequence[float | None], y_of: Callable[[float], float]
) -> list[Point[Run]]:
    stride = math.ceil(len(runs) / _MAX_LABELS)

    def point(place: int, run: Run, figure: float | None) -> Point[Run]:
        x = f"{(place + 0.5) / len(runs):.1%}"
        name = run.commit[:7] if run.commit else f"job {run.job}"
        label = "" if (len(runs) - 1 - place) % stride else name
        return Point(x, None if figure is None else y_of(figure), label, run)

    return [point(place, *each) for place, each in enumerate(zip(runs, figures, strict=True))]
