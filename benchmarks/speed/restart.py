"""How soon a CPU runner answers after a crash, against how soon a new interpreter does."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.speed.rows import Row, medians, seconds_of, shown
from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, Runner, RunnerSpec

_SPEC = RunnerSpec(sys.executable, "paddle")
_WORK = Call("paddle.rsqrt(x)", {"x": np.ones(3, np.float32)})
_CRASH = Call("__import__('ctypes').string_at(0)")


def restart() -> Iterator[Row]:
    with Launcher(_SPEC) as launcher:
        took = medians(5, cold=_cold_start, crash=partial(_after_crash, launcher))
    share = took["crash"] / took["cold"]
    yield Row(
        "a runner at work after a crash",
        f"{shown(took['crash'])}, cold start {shown(took['cold'])}",
        f"{share:.3f}x",
        "0.1x",
        share <= 0.1,
    )


def _cold_start(_: int) -> float:
    with Launcher(_SPEC) as launcher:
        return seconds_of(lambda: _expect(Status.OK, launcher.fresh(), _WORK))


def _after_crash(launcher: Launcher, _: int) -> float:
    """From sending the call that crashes to the answer to the next one."""
    runner = launcher.fresh()
    dying = seconds_of(lambda: _expect(Status.CRASHED, runner, _CRASH))
    return dying + seconds_of(lambda: _expect(Status.OK, launcher.fresh(), _WORK))


def _expect(status: Status, runner: Runner, call: Call) -> None:
    with runner:
        [outcome] = runner.run([call], timeout=60)
    if outcome.status is not status:
        raise RuntimeError(f"{call.expression} ended as {outcome.status}: {outcome.message}")
