"""The rounds and the decision, with scripted clocks."""

from random import Random

import pytest

from opfarm_models.messages.timings import Speed
from opfarm_workers.timing import rounds
from opfarm_workers.timing.decision import MOST_FRESH_PAIRS, Rule, compare

RULE = Rule(threshold=1.2, cases=1)
ENOUGH = 30


class NoisyHost:
    """Its speed drifts, and a third of the turns are interrupted for up to three times as long."""

    def __init__(self, seed):
        self.random, self._pace = Random(seed), 1.0

    def timer(self, seconds):
        def time(turn):
            self._pace = min(max(self._pace * self.random.uniform(0.95, 1.05), 1), 3)
            pause = self.random.uniform(0, 3) if self.random.random() < 1 / 3 else 0
            return seconds * self._pace * (1 + pause)

        return time

    def speed_of(self, ratio):
        pairs = []
        for _ in range(1 + MOST_FRESH_PAIRS):
            timers = self.timer(0.002 * ratio), self.timer(0.002)
            pairs.append(rounds.ratios_of(*rounds.in_turn(*timers, RULE, self.random)))
            if (speed := compare(pairs, RULE).speed) is not Speed.UNKNOWN:
                break
        return speed


@pytest.mark.parametrize(
    ("ratio", "speed"), [(1, Speed.UNCHANGED), (1.5, Speed.SLOWER), (0.5, Speed.FASTER)]
)
def test_a_noisy_host_changes_no_decision(ratio, speed):
    assert {NoisyHost(seed).speed_of(ratio) for seed in range(30)} == {speed}


def test_the_bounds_seldom_miss_the_median_however_often_they_are_looked_at():
    def is_ever_missed(random):
        ratios = [random.lognormvariate(0, 1) for _ in range(60)]
        bounds = filter(None, (RULE.bounds(ratios[:count]) for count in range(2, 61, 2)))
        return any(not low <= 1 <= high for low, high in bounds)

    assert sum(is_ever_missed(Random(seed)) for seed in range(500)) <= 5


def test_a_job_of_more_cases_needs_more_rounds():
    assert [Rule(1.2, cases).least_rounds for cases in (1, 10, 1000)] == [11, 14, 22]
    assert Rule(1.2, 1).speed_of([2.0] * 12) is Speed.SLOWER
    assert Rule(1.2, 1000).speed_of([2.0] * 12) is Speed.UNKNOWN


@pytest.mark.parametrize(
    ("ratio_of_each_pair", "speed"),
    [
        ([1.0], Speed.UNCHANGED),
        ([1.15], Speed.UNCHANGED),
        ([1.5], Speed.UNKNOWN),
        ([1.5, 1.5], Speed.UNKNOWN),
        ([1.5, 1.5, 1.5], Speed.SLOWER),
        ([1.5, 1.0], Speed.UNKNOWN),
        ([1.5, 1.0, 1.0], Speed.UNCHANGED),
        ([1.5, 1.5, 1.0], Speed.UNKNOWN),
        ([1.5, 1.5, 1.0, 1.0, 1.0], Speed.UNCHANGED),
    ],
)
def test_a_slowdown_must_show_in_fresh_processes(ratio_of_each_pair, speed):
    assert compare([[ratio] * ENOUGH for ratio in ratio_of_each_pair], RULE).speed is speed


def test_too_much_noise_is_unknown_and_says_so():
    found = compare([[0.5, 2.0] * ENOUGH] * 5, RULE)
    assert (found.speed, found.low, found.high) == (Speed.UNKNOWN, 0.5, 2.0)
    assert "too noisy" in found.reason


def test_each_build_goes_first_as_often_and_both_take_the_same_turns():
    log = []

    def timer(name):
        def time(turn):
            log.append((name, turn))
            return 1e-5 * (1 + len(log) % 7)

        return time

    ours, _ = rounds.in_turn(timer("own"), timer("baseline"), RULE, Random(0))
    measured = log[-2 * len(ours) :]
    firsts = [name for name, _ in measured[::2]]
    assert firsts.count("own") == firsts.count("baseline")
    assert len(set(firsts[::2])) == 2
    [turn] = {turn for _, turn in measured}
    assert turn.calls > 10
    assert len(log) > len(measured), "there was no warm-up"
