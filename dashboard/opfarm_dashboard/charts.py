"""The geometry of the charts: a cell's worst error, and a case's time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opfarm_models.messages.results import ResultView
from opfarm_models.messages.timings import TimingView, duration

WIDTH, HEIGHT = 720, 200
LEFT, _RIGHT, _TOP, _BOTTOM = 88, 16, 14, 14
_FLOOR_POWER = -2
_CEILING_POWER = 6
_MAX_TICKS = 5
_MAX_LABELS = 10
_LABELS_HEIGHT = 24


@dataclass(frozen=True)
class Chart:
    points: list[tuple[float, float, ResultView]]
    ticks: list[tuple[float, str]]
    budget_y: float
    width: int = WIDTH
    height: int = HEIGHT
    left: int = LEFT


def worst_errors(oldest_first: Sequence[ResultView]) -> Chart | None:
    """On a log scale, as a share of the budget. What lies off the scale sits on its edge."""
    powers = {
        place: min(math.log10(max(result.worst_error, 10**_FLOOR_POWER)), _CEILING_POWER)
        for place, result in enumerate(oldest_first)
        if result.worst_error is not None
    }
    if not powers:
        return None
    top = max(1, math.ceil(max(powers.values())))

    def y(power: float) -> float:
        share = (top - power) / (top - _FLOOR_POWER)
        return round(_TOP + share * (HEIGHT - _TOP - _BOTTOM), 1)

    def x(place: int) -> float:
        return round(LEFT + (place + 0.5) / len(oldest_first) * (WIDTH - LEFT - _RIGHT), 1)

    step = math.ceil((top - _FLOOR_POWER + 1) / _MAX_TICKS)
    return Chart(
        points=[(x(place), y(power), oldest_first[place]) for place, power in powers.items()],
        ticks=[(y(power), _tick(power)) for power in range(_FLOOR_POWER, top + 1, step)],
        budget_y=y(0),
    )


def _tick(power: int) -> str:
    edge = {_FLOOR_POWER: "≤ ", _CEILING_POWER: "≥ "}.get(power, "")
    return f"{edge}{10**power:,}×"


class TimePoint(NamedTuple):
    x: float
    y: float
    median_y: float
    label: str
    timing: TimingView


@dataclass(frozen=True)
class TimeChart:
    points: list[TimePoint]
    ticks: list[tuple[float, str]]
    width: int = WIDTH
    height: int = HEIGHT
    left: int = LEFT


def times(oldest_first: Sequence[TimingView]) -> TimeChart | None:
    """From zero, so that a step looks as large as it is. A case with no time sits on the axis."""
    if not (longest := max((each.seconds or 0 for each in oldest_first), default=0)):
        return None
    power = 10 ** math.floor(math.log10(longest / _MAX_TICKS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if n * power * _MAX_TICKS > 1.1 * longest)
    steps = math.ceil(1.1 * longest / step)
    stride = math.ceil(len(oldest_first) / _MAX_LABELS)

    def y(seconds: float | None) -> float:
        share = 1 - min((seconds or 0) / (steps * step), 1)
        return round(_TOP + share * (HEIGHT - _TOP - _LABELS_HEIGHT), 1)

    def point(place: int, timing: TimingView) -> TimePoint:
        x = round(LEFT + (place + 0.5) / len(oldest_first) * (WIDTH - LEFT - _RIGHT), 1)
        name = timing.commit[:7] if timing.commit else f"job {timing.job}"
        label = "" if (len(oldest_first) - 1 - place) % stride else name
        return TimePoint(x, y(timing.seconds), y(timing.median_seconds), label, timing)

    return TimeChart(
        points=[point(place, timing) for place, timing in enumerate(oldest_first)],
        ticks=[(y(n * step), duration(n * step) if n else "0") for n in range(steps + 1)],
    )
