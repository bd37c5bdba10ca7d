"""A line of the table, and how its times are taken."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    figures: str
    ratio: str
    target: str
    is_met: bool


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(rounds: int, **timers: Callable[[int], float]) -> dict[str, float]:
    """The timers alternate, so that a slow spell of the machine costs them all alike.

    Each is given the round's number and returns its seconds. Round 0 only warms up.
    """
    times = [{name: run(number) for name, run in timers.items()} for number in range(rounds + 1)]
    return {name: statistics.median(each[name] for each in times[1:]) for name in timers}


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
