"""Measure the farm's speed, and print each ratio beside its target. Exits 1 if one is missed."""

import argparse
import os
import sys

from benchmarks.speed import (
    against_pytest,
    fleet,
    gate,
    importing,
    long_queue,
    memory,
    one_case,
    reading,
    rebuilding,
    restart,
    scheduling,
    strangers,
)
from benchmarks.speed.rows import Row
from opfarm_workers.devices.discovery import cpu_model

_BENCHMARKS = {
    "throughput": against_pytest.throughput,
    "smoke": against_pytest.smoke,
    "case": one_case.one_case,
    "restart": restart.restart,
    "busy": scheduling.busy,
    "turns": scheduling.turns,
    "queue": long_queue.long_queue,
    "fleet": fleet.fleet,
    "known": gate.known_failures,
    "suite": gate.suite_ending,
    "reports": gate.reports,
    "memory": memory.memory,
    "strangers": strangers.strangers,
    "importing": importing.importing,
    "reading": reading.reading,
    "rebuilding": rebuilding.rebuilding,
}
_LINE = "{:47} {:45} {:13} {:14} {}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_BENCHMARKS)}")
    names = parser.parse_args().names or list(_BENCHMARKS)
    if unknown := set(names) - set(_BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} cores of {cpu_model()}; load average {os.getloadavg()[0]:.2f} at the start\n")
    print(_LINE.format("what", "measured", "ratio", "target", ""))
    rows: list[Row] = []
    for name in names:
        for row in _BENCHMARKS[name]():
            verdict = "met" if row.is_met else "MISSED"
            print(_LINE.format(row.what, row.figures, row.ratio, row.target, verdict), flush=True)
            rows.append(row)
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
