"""The geometry of the chart of a cell's worst error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from opfarm_models.messages.results import ResultView

WIDTH, HEIGHT = 720, 200
LEFT, _RIGHT, _TOP, _BOTTOM = 88, 16, 14, 14
_FLOOR_POWER = -2
_CEILING_POWER = 6
_MAX_TICKS = 5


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
