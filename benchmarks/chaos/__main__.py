"""`python -m benchmarks.chaos`: seeded random faults, each in the middle of a job.

    make chaos ARGS="--only kill_api --farm embedded --faults 5 --seed 7"
    make chaos ARGS="--farm chips --stage retest --faults 16"

Three farms of real processes run on loopback, with leases of 3 s. The kernels are numpy calls that
sleep, so results are deterministic. A job has six shards: four kernels are right, one is wrong and
one crashes. On `chips` the job is a pull request whose build breaks one more kernel.

One kernel call, drawn from all that the job makes in a stage, is held until the fault has struck,
so no fault can miss. After a case's first run, the stages are a failing case's runs on the CPU
(`cpu_control`), on a second chip (`chip_check`), with the job's build again (`retest`) and with the
baseline's build (`control`). The seed fixes the faults, their order, the held call and the length
of each outage, but not the operating system's timing. faults.py has the faults.

A fault did no harm if each job then has the results of an undisturbed run, every device is healthy
and idle, and no runner is left but a chip's kept one. The exit status is 1 if a fault did harm or
`--minutes` ran out. tests/acceptance/test_faults.py tries one fault of each kind.
"""

import argparse
import itertools
import random
import statistics
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from benchmarks.chaos.deployments import (
    ChipDeployment,
    Deployment,
    FullDeployment,
    embedded_deployment,
    full_deployment,
)
from benchmarks.chaos.faults import ON_A_FULL_FARM, ON_ANY_FARM, reason_to_skip
from benchmarks.chaos.trials import Fault, run_without_fault, try_fault
from tests.support.sleepy import Stage

_LOG_LINES = 40


class _Farm(NamedTuple):
    start: Callable[[], AbstractContextManager[Deployment]]
    faults: list[Fault]
    stages: list[Stage]


_FARMS = {
    "postgresql": _Farm(full_deployment, ON_A_FULL_FARM, FullDeployment.stages),
    "embedded": _Farm(embedded_deployment, ON_ANY_FARM, Deployment.stages),
    "chips": _Farm(
        partial(full_deployment, with_chips=True), ON_A_FULL_FARM, ChipDeployment.stages
    ),
}


@dataclass(frozen=True)
class PlannedFault:
    farm: str
    fault: Fault
    stage: Stage
    seed: int = 0


@dataclass(frozen=True)
class FaultResult:
    planned: PlannedFault
    unharmed: bool
    reruns: int
    seconds: float


def main() -> int:
    names = [fault.__name__ for fault in ON_A_FULL_FARM]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.chaos",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--faults", type=int, default=300, help="how many (default: 300)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", choices=names, help="repeat it for several")
    parser.add_argument("--farm", action="append", choices=_FARMS)
    parser.add_argument("--stage", action="append", choices=list(map(str, Stage)))
    parser.add_argument("--minutes", type=float, default=60, help="start no fault after this")
    options = parser.parse_args()

    kinds = _kinds(
        options.farm or list(_FARMS), options.only or names, options.stage or list(Stage)
    )
    if not kinds or options.faults < 1:
        parser.error("that leaves no fault to try")
    plan, began = _draw(kinds, options.faults, options.seed), time.monotonic()
    results = _try_on_all_farms(plan, 60 * options.minutes)
    _print_table("fault", results, lambda planned: planned.fault.__name__)
    _print_table("stage", results, lambda planned: planned.stage)
    unharmed = sum(result.unharmed for result in results)
    print(
        f"\n{unharmed} of {len(plan)} faults did no harm, {len(results) - unharmed} did, and "
        f"{len(plan) - len(results)} were not reached, in {time.monotonic() - began:.0f} s."
    )
    return int(unharmed < len(plan))


def _kinds(farms: list[str], names: list[str], stages: Container[str]) -> list[PlannedFault]:
    kinds = []
    for farm in farms:
        for fault in _FARMS[farm].faults:
            if skip_reason := reason_to_skip(fault):
                print(f"{fault.__name__} is left out: {skip_reason}")
            elif fault.__name__ in names:
                wanted = (stage for stage in _FARMS[farm].stages if stage in stages)
                kinds += [PlannedFault(farm, fault, stage) for stage in wanted]
    return kinds


def _draw(kinds: list[PlannedFault], count: int, seed: int) -> list[PlannedFault]:
    """Each farm equally often, and on a farm each kind, in a random order."""
    rng = random.Random(seed)
    by_farm = defaultdict(list)
    for kind in rng.sample(kinds, len(kinds)):
        by_farm[kind.farm].append(kind)
    turns = itertools.cycle(map(itertools.cycle, by_farm.values()))
    drawn = [next(farm) for farm in itertools.islice(turns, count)]
    rng.shuffle(drawn)
    return [replace(kind, seed=rng.getrandbits(32)) for kind in drawn]


def _try_on_all_farms(plan: list[PlannedFault], seconds: float) -> list[FaultResult]:
    """Side by side, since each spends much of its time waiting."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(list, _try_on_farm(farm, plan, stop)) for farm in _FARMS]
        try:
            wait(runs, seconds)
        finally:
            stop.set()
    return [result for run in runs for result in run.result()]


def _try_on_farm(
    farm: str, plan: list[PlannedFault], stop: threading.Event
) -> Iterator[FaultResult]:
    """One farm gets one fault after another. A new one is started only after harm was done."""
    waiting = [planned for planned in plan if planned.farm == farm]
    while waiting and not stop.is_set():
        with _FARMS[farm].start() as deployment:
            reference, unharmed = run_without_fault(deployment), True
            while unharmed and waiting and not stop.is_set():
                planned, reruns, began = waiting.pop(0), 0, time.monotonic()
                name, rng = planned.fault.__name__, random.Random(planned.seed)
                print(f"{farm}: {name} in {planned.stage}", file=sys.stderr, flush=True)
                try:
                    reruns = try_fault(deployment, reference, planned.fault, planned.stage, rng)
                except Exception:
                    unharmed = False
                    traceback.print_exc()
                    for host in dict.fromkeys([deployment.server, *deployment.workers]):
                        print(*host.part.log.splitlines()[-_LOG_LINES:], sep="\n", file=sys.stderr)
                yield FaultResult(planned, unharmed, reruns, time.monotonic() - began)


def _print_table(
    heading: str, results: list[FaultResult], name_of: Callable[[PlannedFault], str]
) -> None:
    rows = defaultdict(list)
    for result in results:
        rows[result.planned.farm, name_of(result.planned)].append(result)
    print(f"\n{'farm':<12}{heading:<18}{'tried':>6}{'unharmed':>10}{'reruns':>8}{'median s':>10}")
    for (farm, name), some in sorted(rows.items()):
        unharmed, reruns = sum(one.unharmed for one in some), sum(one.reruns for one in some)
        seconds = statistics.median(one.seconds for one in some)
        print(f"{farm:<12}{name:<18}{len(some):>6}{unharmed:>10}{reruns:>8}{seconds:>10.1f}")


if __name__ == "__main__":
    sys.exit(main())
