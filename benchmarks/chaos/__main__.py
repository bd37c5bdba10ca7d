"""`python -m benchmarks.chaos`: seeded random faults, each in the middle of a job."""

import argparse
import itertools
import random
import statistics
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from benchmarks.chaos.deployments import embedded_deployment, full_deployment
from benchmarks.chaos.faults import ON_A_FULL_FARM, ON_ANY_FARM, reason_to_skip
from benchmarks.chaos.trials import Fault, run_without_fault, try_fault

_FARMS = {
    "postgresql": (full_deployment, ON_A_FULL_FARM),
    "embedded": (embedded_deployment, ON_ANY_FARM),
}
_LOG_LINES = 40


@dataclass(frozen=True)
class PlannedFault:
    farm: str
    fault: Fault
    seed: int


@dataclass(frozen=True)
class FaultResult:
    planned: PlannedFault
    unharmed: bool
    reruns: int
    seconds: float


def main() -> int:
    names = [fault.__name__ for fault in ON_A_FULL_FARM]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="how many (default: 100)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", choices=names, help="repeat it for several")
    parser.add_argument("--farm", action="append", choices=_FARMS)
    parser.add_argument("--minutes", type=float, default=20, help="start no fault after this")
    options = parser.parse_args()

    kinds = _kinds(options.farm or list(_FARMS), options.only or names)
    if not kinds or options.faults < 1:
        parser.error("that leaves no fault to try")
    plan, began = _draw(kinds, options.faults, options.seed), time.monotonic()
    results = _try_on_both_farms(plan, 60 * options.minutes)
    _print_table(kinds, results)
    unharmed = sum(result.unharmed for result in results)
    print(
        f"\n{unharmed} of {len(plan)} faults did no harm, {len(results) - unharmed} did, and "
        f"{len(plan) - len(results)} were not reached, in {time.monotonic() - began:.0f} s."
    )
    return int(unharmed < len(plan))


def _kinds(farms: list[str], names: list[str]) -> list[tuple[str, Fault]]:
    kinds = []
    for farm in farms:
        for fault in _FARMS[farm][1]:
            if skip_reason := reason_to_skip(fault):
                print(f"{fault.__name__} is left out: {skip_reason}")
            elif fault.__name__ in names:
                kinds.append((farm, fault))
    return kinds


def _draw(kinds: list[tuple[str, Fault]], count: int, seed: int) -> list[PlannedFault]:
    """Every kind equally often, in a random order."""
    rng = random.Random(seed)
    drawn = list(itertools.islice(itertools.cycle(rng.sample(kinds, len(kinds))), count))
    rng.shuffle(drawn)
    return [PlannedFault(farm, fault, rng.getrandbits(32)) for farm, fault in drawn]


def _try_on_both_farms(plan: list[PlannedFault], seconds: float) -> list[FaultResult]:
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
        with _FARMS[farm][0]() as deployment:
            reference, unharmed = run_without_fault(deployment), True
            while unharmed and waiting and not stop.is_set():
                planned, reruns, began = waiting.pop(0), 0, time.monotonic()
                print(f"{farm}: {planned.fault.__name__}", file=sys.stderr, flush=True)
                try:
                    reruns = try_fault(
                        deployment, reference, planned.fault, random.Random(planned.seed)
                    )
                except Exception:
                    unharmed = False
                    traceback.print_exc()
                    for host in dict.fromkeys([deployment.server, *deployment.workers]):
                        print(*host.part.log.splitlines()[-_LOG_LINES:], sep="\n", file=sys.stderr)
                yield FaultResult(planned, unharmed, reruns, time.monotonic() - began)


def _print_table(kinds: list[tuple[str, Fault]], results: list[FaultResult]) -> None:
    by_kind = defaultdict(list)
    for result in results:
        by_kind[result.planned.farm, result.planned.fault].append(result)
    print(f"{'farm':<12}{'fault':<18}{'tried':>6}{'unharmed':>10}{'reruns':>8}{'median s':>10}")
    for farm, fault in kinds:
        if some := by_kind[farm, fault]:
            unharmed, reruns = sum(one.unharmed for one in some), sum(one.reruns for one in some)
            seconds = statistics.median(one.seconds for one in some)
            counts = f"{len(some):>6}{unharmed:>10}{reruns:>8}{seconds:>10.1f}"
            print(f"{farm:<12}{fault.__name__:<18}{counts}")


if __name__ == "__main__":
    sys.exit(main())
