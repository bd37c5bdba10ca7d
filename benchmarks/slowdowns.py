"""How often `opfarm time` raises a false alarm, and how often it catches a kernel 1.5x slower.

    python -m benchmarks.slowdowns [--count 100]

Each comparison is a job of a real farm, on the test plug-in. Exit status 1: a target is missed.

A job has one `rsqrt` case. The slower build computes half of its elements twice.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from tests.support.api import Api
from tests.support.timed_builds import build_files, standin_farm

CASE = "rsqrt:float32(x=positive[256,512])"
PERCENT_SLOWER = {"unchanged": 0, "slower": 50}
LEAST_CAUGHT = 0.95
# A worker keeps two builds imported, so a change of kind costs an import, and gives a new layout.
_IN_A_ROW = 5


@dataclass
class Tally:
    speeds: Counter[str] = field(default_factory=Counter)
    ratios: list[float] = field(default_factory=list)
    of_fastest_calls: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def add(self, job: dict[str, Any], timing: dict[str, Any], seconds: float) -> None:
        comparison = timing["comparison"]
        if not (comparison and comparison["ratio"]):
            raise RuntimeError(f"job {job['id']} compared nothing: {job['reason']}")
        if (job["conclusion"] == "failure") != (comparison["speed"] == "slower"):
            raise RuntimeError(f"job {job['id']} is {job['conclusion']}, with {comparison}")
        self.speeds[comparison["speed"]] += 1
        self.ratios.append(comparison["ratio"])
        self.of_fastest_calls.append(timing["seconds"] / comparison["baseline_seconds"])
        self.seconds.append(seconds)

    def __str__(self) -> str:
        speeds = ", ".join(f"{count} {speed}" for speed, count in self.speeds.most_common())
        ratios = f"{min(self.ratios):.2f} to {max(self.ratios):.2f}"
        return (
            f"{speeds}; ratio {median(self.ratios):.2f} ({ratios}), of the fastest calls "
            f"{median(self.of_fastest_calls):.2f}; {median(self.seconds):.1f} s a job"
        )


def _build(api: Api, folder: Path, percent_slower: int) -> dict[str, Any]:
    files = build_files(folder, percent_slower)
    return {"wheels": [api.upload(path.read_bytes()) | {"name": path.name} for path in files]}


def measure(count: int) -> tuple[dict[str, Tally], list[float]]:
    """Also gives the host's load after each job."""
    tallies, loads = {name: Tally() for name in PERCENT_SLOWER}, []
    with tempfile.TemporaryDirectory() as name, standin_farm(Path(name) / "farm") as farm:
        api, folder = farm.api, Path(name)
        spec = {"cases": [CASE], "timing": {}}
        baseline = api.run(**spec, build=_build(api, folder / "baseline", 0))
        builds = {kind: _build(api, folder / kind, more) for kind, more in PERCENT_SLOWER.items()}
        for done in range(0, count, _IN_A_ROW):
            for kind, _ in product(builds, range(min(_IN_A_ROW, count - done))):
                began = time.monotonic()
                job = api.run(**spec, build=builds[kind], baseline=baseline["id"], pull_request=1)
                [timing] = api.items(f"/jobs/{job['id']}/timings")
                tallies[kind].add(job, timing, time.monotonic() - began)
                loads.append(os.getloadavg()[0])
                print(f"load {loads[-1]:.1f}, {kind} build: {tallies[kind]}", file=sys.stderr)
    return tallies, loads


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="comparisons of each kind")
    if (count := parser.parse_args().count) < 1:
        parser.error("--count must be at least 1")
    tallies, loads = measure(count)
    for kind, tally in tallies.items():
        print(f"{kind} build: {tally}")
    print(f"load on {os.cpu_count()} cores: {median(loads):.1f}, at most {max(loads):.1f}")
    alarms, caught = (tallies[kind].speeds["slower"] for kind in PERCENT_SLOWER)
    print(f"false alarms: {alarms} of {count} (target 0)")
    print(f"caught: {caught} of {count} (target {LEAST_CAUGHT:.0%})")
    return int(alarms > 0 or caught < LEAST_CAUGHT * count)


if __name__ == "__main__":
    sys.exit(main())
