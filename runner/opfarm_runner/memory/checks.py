"""The checks of memory around each call, and the parts of a script that make them again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from opfarm_runner.memory import heap
from opfarm_runner.memory.leaks import leak_of
from opfarm_runner.memory.pools import Pool
from opfarm_runner.protocol import ENDS_RUNNER, Call, Outcome, ScriptPart, Status
from opfarm_runner.scripts import source_of

# What a script asks for, to get `overrun_of(make)`, `bytes_leaked_by(make)` or a poisoned pool.
OVERRUN, LEAK, POOL = "overrun", "leak", "pool"

_LEAST_HEAP_BYTES = 4096  # Python's own allocations are counted too
_MOST_LEAKED_BYTES = 2**29
_CALLS_TO_SHOW_A_LEAK = 128

_HEAP_OVERRUN = '''

def compute(*arguments, unchecked=compute):
    outputs = unchecked(*arguments)
    overruns.append(overrun(outputs, {locate}))
    return outputs


def overrun_of(make):
    """malloc has filled the few bytes after each output with 0xFF."""
    make()
    return overruns.pop()


overruns = []
'''
_LEAK = """

def bytes_leaked_by(make):
    make()
    return max(leak_of(make, in_use, least) for in_use, least in [{gauges}])
"""


class Gauge(NamedTuple):
    """A count of the bytes in use."""

    read: Callable[[], int]
    source: str  # of `read`, in a script
    least: int = 1  # the smallest leak that it can tell
    counts_outputs: bool = False  # once they are on the host


@dataclass
class Memory:
    """What a runtime can see of its device's memory."""

    pool: Pool | None = None
    gauges: Sequence[Gauge] = ()
    script_parts: Callable[[], list[ScriptPart]] = list  # printing them takes time
    _leaked: int = 0

    @classmethod
    def of_heap(cls, locate: heap.Locate) -> Memory:
        """The runtime looks past its outputs itself, while it holds them."""
        gauges = [Gauge(heap.heap_in_use, "heap_in_use", _LEAST_HEAP_BYTES, counts_outputs=True)]

        def parts() -> list[ScriptPart]:
            overrun = source_of(heap.overrun, locate) + _HEAP_OVERRUN.format(locate=locate.__name__)
            return _parts(overrun, source_of(heap.heap_in_use, leak_of), gauges)

        return cls(None, gauges if heap.can_count() else [], parts)

    @classmethod
    def of_pool(cls, pool: Pool, argument: str) -> Memory:
        """A script makes its own pool from `argument`."""
        kind = type(pool)
        opened = f"\n\npool = {kind.__name__}({argument})\n"
        counts = (pool.allocated, pool.taken_from_driver)
        gauges = [Gauge(count, f"pool.{count.__name__}") for count in counts]

        def parts() -> list[ScriptPart]:
            alone = source_of(kind) + opened
            overrun = f"{alone}overrun_of = pool.overrun_of\n"
            checks = _parts(overrun, source_of(kind, leak_of) + opened, gauges)
            return [ScriptPart(alone, [POOL]), *checks]

        return cls(pool, gauges, parts)

    def checked(self, call: Call, execute: Callable[[Call], Outcome]) -> Outcome:
        """The call is made again only if its first run raises a suspicion."""
        gauges = self.gauges if call.mode == "eager" else ()
        before = [gauge.read() for gauge in gauges]
        outcome, is_suspect = self._run(call, execute)
        again = partial(_again, call, partial(self.poisoned, execute=execute))
        try:
            if self.pool and is_suspect:
                outcome.overrun = self.pool.overrun_of(lambda: _again(call, execute).outputs)
            for gauge, level in zip(gauges, before) if _can_repeat(outcome) else ():
                returned = sum(y.nbytes for y in outcome.outputs) if gauge.counts_outputs else 0
                if not outcome.leak and gauge.read() - level - returned >= gauge.least / 2:
                    outcome.leak = leak_of(again, gauge.read, gauge.least)
        except _FailedAgainError as failure:
            if self.pool:
                self.pool.poisoned = ()  # That run's blocks were not filled.
            return failure.outcome
        self._leaked += outcome.leak * _CALLS_TO_SHOW_A_LEAK
        outcome.spoils_process |= self._leaked > _MOST_LEAKED_BYTES
        return outcome

    def poisoned(self, call: Call, execute: Callable[[Call], Outcome]) -> Outcome:
        """Make a call with no checks, and leave none of its answer for the next."""
        return self._run(call, execute, looks=False)[0]

    def _run(
        self, call: Call, execute: Callable[[Call], Outcome], looks: bool = True
    ) -> tuple[Outcome, bool]:
        """Also whether something lies past an output's end."""
        if not self.pool:
            return execute(call), False
        with self.pool.recording() as blocks:
            outcome = execute(call)
        if outcome.spoils_process or outcome.status in ENDS_RUNNER:  # It may refuse a copy.
            return outcome, False
        is_suspect = looks and bool(self.pool.overrun(blocks, outcome.outputs))
        self.pool.poison(blocks)
        return outcome, is_suspect


class _FailedAgainError(Exception):
    """A call that had returned did not, when it was made again."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def _again(call: Call, execute: Callable[[Call], Outcome]) -> Outcome:
    if not _can_repeat(outcome := execute(call)):
        raise _FailedAgainError(outcome)
    return outcome


def _can_repeat(outcome: Outcome) -> bool:
    return outcome.status is Status.OK and not outcome.spoils_process


def _parts(overrun: str, leak: str, gauges: Sequence[Gauge]) -> list[ScriptPart]:
    pairs = ", ".join(f"({gauge.source}, {gauge.least})" for gauge in gauges)
    return [ScriptPart(overrun, [OVERRUN]), ScriptPart(leak + _LEAK.format(gauges=pairs), [LEAK])]
