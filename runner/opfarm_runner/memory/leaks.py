"""Memory that grows with each call, as opposed to a cache that fills."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable

from opfarm_runner.standalone import Function

_ROUNDS = (1, 2, 4, 8, 16, 32, 64)
_LEAST_ROUNDS = 4
_MOST_SECONDS = 3
_MOST_BYTES = 2**27


def leak_of(make: Function, in_use: Callable[[], int], least: int) -> int:
    """The bytes that each call adds, if that is `least` or more, and as many in every round."""
    rates: list[float] = []
    deadline = time.monotonic() + _MOST_SECONDS
    for calls in _ROUNDS:
        before = in_use()
        for _ in range(calls):
            make()
            if time.monotonic() > deadline:
                return int(rates[-1]) if len(rates) >= _LEAST_ROUNDS and rates[-1] >= least else 0
        if calls > 1:
            gc.collect()
        rates.append((in_use() - before) / calls)
        if rates[-1] < least / 2 or max(rates[1:], default=0) > 2 * min(rates[1:], default=0):
            return 0
        if calls == 1:  # Most calls have ended above, and are spared a collection.
            gc.collect()
        if len(rates) >= _LEAST_ROUNDS and rates[-1] * calls > _MOST_BYTES:
            break
    return int(rates[-1]) if rates[-1] >= least else 0
