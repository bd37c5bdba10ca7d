"""Warming one case up, and timing it in each of some runners in turn."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from opfarm_runner.protocol import Turn
from opfarm_workers.timing.decision import Rule

# Long beside a clock's step and a device's synchronisation, and short beside a scheduler's slice.
_SAMPLE_SECONDS = 0.001
_TURN_SECONDS = 0.005
_WARM_UP_SECONDS = 0.02
_MOST_CALLS = 1000
_LONE_TURNS = range(5, 30)
_LONE_SECONDS = 0.5
_MOST_ROUNDS = 150
_PAIR_SECONDS = 3.0

# It takes a turn in a runner that holds the case, and gives the seconds of one call.
Timer = Callable[[Turn], float]


def alone(timer: Timer, random: Random) -> list[float]:
    turn, times = _warm_up([timer], random), list[float]()
    while len(times) < _LONE_TURNS.start or (
        len(times) < _LONE_TURNS.stop and _spent(turn, times) < _LONE_SECONDS
    ):
        times.append(timer(turn))
    return times


def in_turn(
    own: Timer, baseline: Timer, rule: Rule, random: Random
) -> tuple[list[float], list[float]]:
    """The times of both in each round, until they tell which is slower or the budget is spent."""
    turn, ours, theirs = _warm_up([own, baseline], random), list[float](), list[float]()
    sides = [(own, ours), (baseline, theirs)]
    while len(ours) < _MOST_ROUNDS:
        random.shuffle(sides)
        for timer, times in (*sides, *reversed(sides)):  # Each goes first in one of two rounds.
            times.append(timer(turn))
        is_late = _spent(turn, ours + theirs) > _PAIR_SECONDS and len(ours) >= 2 * rule.least_rounds
        if is_late or rule.is_settled(ratios_of(ours, theirs)):
            break
    return ours, theirs


def ratios_of(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [own / other for own, other in zip(ours, theirs, strict=True)]


def _warm_up(timers: Sequence[Timer], random: Random) -> Turn:
    """The turn that suits all of them. They share a core, since one may be slower than another."""
    seconds = max(timer(Turn(samples=2)) for timer in timers)
    calls = min(math.ceil(_SAMPLE_SECONDS / seconds), _MOST_CALLS)
    samples = max(1, min(int(_TURN_SECONDS / (calls * seconds)), 3))
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    turn = Turn(calls, samples, random.choice(cores) if cores else None)
    if more := int(_WARM_UP_SECONDS / max(calls * seconds, _SAMPLE_SECONDS)):
        for timer in timers:
            timer(replace(turn, samples=more))
    return turn


def _spent(turn: Turn, times: Sequence[float]) -> float:
    return turn.calls * turn.samples * sum(times)
