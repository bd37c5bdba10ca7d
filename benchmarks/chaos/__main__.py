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

from benchmarks.chaos.faults import ON_A_FULL_FARM, ON_ANY_FARM, obstacle_to
from benchmarks.chaos.sites import embedded_site, full_site
from benchmarks.chaos.trials import Fault, run_calmly, try_fault

_FARMS = {"postgresql": (full_site, ON_A_FULL_FARM), "embedded": (embedded_site, ON_ANY_FARM)}
_LOG_LINES = 40


@dataclass(frozen=True)
class Blow:
    farm: str
    fault: Fault
    seed: int


@dataclass(frozen=True)
class Ending:
    blow: Blow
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
    blows, began = _draw(kinds, options.faults, options.seed), time.monotonic()
    endings = _strike_both_farms(blows, 60 * options.minutes)
    _print_table(kinds, endings)
    unharmed = sum(ending.unharmed for ending in endings)
    print(
        f"\n{unharmed} of {len(blows)} faults did no harm, {len(endings) - unharmed} did, and "
        f"{len(blows) - len(endings)} were not reached, in {time.monotonic() - began:.0f} s."
    )
    return int(unharmed < len(blows))


def _kinds(farms: list[str], names: list[str]) -> list[tuple[str, Fault]]:
    kinds = []
    for farm in farms:
        for fault in _FARMS[farm][1]:
            if obstacle := obstacle_to(fault):
                print(f"{fault.__name__} is left out: {obstacle}")
            elif fault.__name__ in names:
                kinds.append((farm, fault))
    return kinds


def _draw(kinds: list[tuple[str, Fault]], count: int, seed: int) -> list[Blow]:
    """Every kind equally often, in a random order."""
    chance = random.Random(seed)
    drawn = list(itertools.islice(itertools.cycle(chance.sample(kinds, len(kinds))), count))
    chance.shuffle(drawn)
    return [Blow(farm, fault, chance.getrandbits(32)) for farm, fault in drawn]


def _strike_both_farms(blows: list[Blow], seconds: float) -> list[Ending]:
    """Side by side, since each spends much of its time waiting."""
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(list, _strike(farm, blows, stop)) for farm in _FARMS]
        try:
            wait(runs, seconds)
        finally:
            stop.set()
    return [ending for run in runs for ending in run.result()]


def _strike(farm: str, blows: list[Blow], stop: threading.Event) -> Iterator[Ending]:
    """One farm takes blow after blow. A new one is started only after harm was done."""
    waiting = [blow for blow in blows if blow.farm == farm]
    while waiting and not stop.is_set():
        with _FARMS[farm][0]() as site:
            calm, unharmed = run_calmly(site), True
            while unharmed and waiting and not stop.is_set():
                blow, reruns, began = waiting.pop(0), 0, time.monotonic()
                print(f"{farm}: {blow.fault.__name__}", file=sys.stderr, flush=True)
                try:
                    reruns = try_fault(site, calm, blow.fault, random.Random(blow.seed))
                except Exception:
                    unharmed = False
                    traceback.print_exc()
                    for host in dict.fromkeys([site.server, *site.workers]):
                        print(*host.part.log.splitlines()[-_LOG_LINES:], sep="\n", file=sys.stderr)
                yield Ending(blow, unharmed, reruns, time.monotonic() - began)


def _print_table(kinds: list[tuple[str, Fault]], endings: list[Ending]) -> None:
    by_kind = defaultdict(list)
    for ending in endings:
        by_kind[ending.blow.farm, ending.blow.fault].append(ending)
    print(f"{'farm':<12}{'fault':<18}{'tried':>6}{'unharmed':>10}{'reruns':>8}{'median s':>10}")
    for farm, fault in kinds:
        if some := by_kind[farm, fault]:
            unharmed, reruns = sum(e.unharmed for e in some), sum(e.reruns for e in some)
            seconds = statistics.median(e.seconds for e in some)
            counts = f"{len(some):>6}{unharmed:>10}{reruns:>8}{seconds:>10.1f}"
            print(f"{farm:<12}{fault.__name__:<18}{counts}")


if __name__ == "__main__":
    sys.exit(main())
