"""CPU time of runs with and without the trace of kernels: python -m benchmarks.tracing"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from benchmarks.local import run_cells
from opfarm_ops.catalog import load_catalog
from opfarm_ops.declaration import Op
from opfarm_ops.modes import mode_named
from opfarm_ops.planning import cells_of
from opfarm_workers.execution import Backend, Limits
from opfarm_workers.runners import Launcher, RunnerSpec

_VARIANTS = {
    "paddle": {
        "untraced": "benchmarks.tracing.untraced_paddle:Untraced",
        "traced": "benchmarks.tracing.untraced_paddle:OneRun",
        "and run without views": "paddle",
    },
    "torch": {"untraced": "benchmarks.tracing.untraced_torch:Untraced", "traced": "torch"},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tracing", description=__doc__)
    parser.add_argument("--runtime", action="append", choices=list(_VARIANTS))
    parser.add_argument("--every", type=int, default=16, metavar="N", help="take each Nth op")
    parser.add_argument("--rounds", type=int, default=3, help="the least time of these counts")
    parser.add_argument("--mode", action="append", help="default: every mode")
    options = parser.parse_args()
    ops = list(load_catalog().ops.values())[:: options.every]
    for runtime in options.runtime or _VARIANTS:
        seconds = _measure(runtime, ops, options.mode, options.rounds)
        for mode in dict.fromkeys(mode for mode, _ in sorted(seconds)):
            base = seconds[mode, "untraced"]
            others = list(_VARIANTS[runtime])[1:]
            costs = ", ".join(f"{name} {seconds[mode, name] / base - 1:+.1%}" for name in others)
            print(f"{runtime}, {len(ops)} ops, {mode}: {base:.1f} s untraced, {costs}", flush=True)


def _measure(
    runtime: str, ops: Sequence[Op], modes: Sequence[str] | None, rounds: int
) -> dict[tuple[str, str], float]:
    """The variants take turns, so that a busy host slows all alike. Start-up is not counted."""
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    with ExitStack() as stack:
        backends = [
            (name, stack.enter_context(closing(_backend(runtime, loaded))))
            for name, loaded in _VARIANTS[runtime].items()
        ]
        offered = backends[0][1].describe().modes
        modes = modes or [mode for mode in offered if not mode_named(mode).compiles]
        for op in ops:
            for mode in modes:
                if not (cells := list(cells_of(op, runtime, [mode]))):
                    continue
                times = defaultdict(list)
                for name, backend in backends * rounds:
                    before = _cpu_seconds()
                    run_cells(cells, backend)
                    times[name].append(_cpu_seconds() - before)
                for name, spent in times.items():
                    seconds[mode, name] += min(spent)
                    seconds["all modes", name] += min(spent)
    return seconds


def _backend(runtime: str, loaded: str) -> Backend:
    """It neither confirms nor shrinks failures, which would hide the cost in a longer run."""
    env = {"PYTHONPATH": str(Path(__file__).parents[2])}
    launcher = Launcher(RunnerSpec(sys.executable, loaded, env=env))
    limits = Limits(Limits.of("cpu").kernel_timeout, triage_budget=0)
    return Backend(launcher, "local/cpu", "cpu", runtime=runtime, limits=limits)


def _cpu_seconds() -> float:
    """Of this process, its runners, and those that have ended."""
    total = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


if __name__ == "__main__":
    main()
