import os
from types import SimpleNamespace

from opfarm_runner import stopwatch
from opfarm_runner.protocol import Turn
from opfarm_runner.stopwatch import Repeatable, best_of


def test_a_sample_runs_from_one_synchronisation_to_the_end_of_the_next():
    now, queued, costs = [0], [1000], iter([5, 5, 2, 1, 9, 9])

    def synchronize():
        now[0] += sum(queued)
        queued.clear()

    call = Repeatable(lambda: queued.append(next(costs)), synchronize)
    assert best_of(Turn(calls=2, samples=3), call, clock=lambda: now[0]) == 3


def test_a_turn_runs_on_its_core_and_leaves_the_thread_as_it_was():
    allowed, seen = os.sched_getaffinity(0), []
    best_of(Turn(core=min(allowed)), Repeatable(lambda: seen.append(os.sched_getaffinity(0))))
    assert (seen, os.sched_getaffinity(0)) == ([{min(allowed)}], allowed)


def test_a_turn_ends_only_when_its_pool_has_stopped_spinning(monkeypatch):
    spun, waits = [0.0], []

    def sleep(seconds):
        waits.append(seconds)
        spun[0] += seconds * (len(waits) <= 3)

    def make():
        spun[0] += 1000

    scripted = {"process_time": lambda: spun[0], "thread_time": lambda: 0, "monotonic": lambda: 0}
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(sleep=sleep, **scripted))
    best_of(Turn(), Repeatable(make))
    assert len(waits) == 4
