"""Timing a call whose inputs stay on the device."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from opfarm_runner.protocol import Turn

# An OpenMP pool spins for up to 200 ms after its work. Linux counts that at each tick of its clock.
_MOST_SPIN_SECONDS = 0.3
_TICK_SECONDS = 0.01
_IDLE_SHARE = 0.1


@dataclass(frozen=True)
class Repeatable:
    """A call that is ready to be made any number of times."""

    make: Callable[[], object]
    synchronize: Callable[[], object] = lambda: None  # waits until the device has done all its work


def best_of(turn: Turn, call: Repeatable, clock: Callable[[], int] = time.perf_counter_ns) -> int:
    """The nanoseconds of the turn's fastest sample. Noise only ever adds time."""
    samples, spent_before = [], _seconds_of_other_threads()
    with _on_core(turn.core), _without_collections():
        for _ in range(turn.samples):
            call.synchronize()
            start = clock()
            for _ in range(turn.calls):
                call.make()
            call.synchronize()
            samples.append(clock() - start)
    if _seconds_of_other_threads() - spent_before > _IDLE_SHARE * sum(samples) / 1e9:
        _wait_for_other_threads()
    return min(samples)


@contextmanager
def _on_core(core: int | None) -> Iterator[None]:
    """Only this thread moves. A pool that the warm-up has started keeps all the cores."""
    if core is None:
        yield
        return
    allowed = os.sched_getaffinity(0)
    with suppress(OSError):  # The core has been taken from this container.
        os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def _without_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _seconds_of_other_threads() -> float:
    return time.process_time() - time.thread_time()


def _wait_for_other_threads() -> None:
    """Or they would take cores from the runner whose turn is next."""
    deadline = time.monotonic() + _MOST_SPIN_SECONDS
    while time.monotonic() < deadline:
        before = _seconds_of_other_threads()
        time.sleep(_TICK_SECONDS)
        if _seconds_of_other_threads() - before < _IDLE_SHARE * _TICK_SECONDS:
            return
