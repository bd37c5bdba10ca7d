"""Run `smoke` through a real farm, on a device that starts slowly. Exits 1 on a missed target."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from benchmarks.slow_start import device
from benchmarks.slow_start.device import KIND, RUNTIME, Behaviour, Fault
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_workers.execution.case_runs import CaseRun, call_of
from tests.support.farm import Farm

_WRONG, _CRASHING = 50, 5
_MOST_STARTS_IF_RIGHT, _MOST_STARTS_IF_WRONG, _MOST_SLOWDOWN = 5, 40, 1.3


@dataclass(frozen=True)
class Run:
    """From the start of the worker to the end of the job."""

    seconds: float
    starts: int
    results: list[dict[str, Any]]
    cases: dict[int, list[dict[str, str]]]

    @property
    def findings(self) -> set[str]:
        cell = itemgetter("op", "variant", "dtype", "check", "verdict", "counts")
        failure = itemgetter("verdict", "cause", "confirmed")
        return {f"{cell(each)} {sorted(map(failure, each['failures']))}" for each in self.results}

    def count(self, verdict: str) -> int:
        return sum(each["counts"].get(verdict, 0) for each in self.results)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.slow_start", description=__doc__)
    parser.add_argument("--start", type=float, default=15, help="seconds; default 15")
    start = parser.parse_args().start
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(device.install(folder))
        plain = _run(folder, "cpu", Behaviour(), lists_cases=True)
        # Only right kernels are wanted, so the device lacks those that torch gets wrong.
        right: dict[str, Fault] = dict.fromkeys(_keys(plain, _is_not_right), "absent")
        free = _run(folder, KIND, Behaviour(0, right))
        slow = _run(folder, KIND, Behaviour(start, right))
        allowed = _MOST_SLOWDOWN * free.seconds + start
        print(
            f"right kernels: {slow.count('pass'):,} cases pass, {slow.count('unsupported'):,} are"
            f" unsupported; {slow.starts} starts; {slow.seconds:.0f} s, against"
            f" {free.seconds:.0f} s with a free start ({allowed:.0f} s allowed)",
            flush=True,
        )
        planted = _planted(plain, right) | right
        fresh = _run(folder, "cpu", Behaviour(0, planted))
        kept = _run(folder, KIND, Behaviour(start, planted))
    differences = sorted(fresh.findings ^ kept.findings)
    print(
        f"{_WRONG} wrong and {_CRASHING} crashing kernels: {kept.count('fail')} cases fail,"
        f" {kept.count('crash')} crash; {kept.starts} starts; {kept.seconds:.0f} s;"
        f" {len(differences)} differences from fresh runners",
        *differences,
        sep="\n",
    )
    is_right = not any(each["failures"] for each in slow.results)
    is_quick = slow.starts <= _MOST_STARTS_IF_RIGHT and slow.seconds <= allowed
    return int(
        not (is_right and is_quick and kept.starts <= _MOST_STARTS_IF_WRONG) or bool(differences)
    )


def _run(folder: Path, kind: str, behaviour: Behaviour, *, lists_cases: bool = False) -> Run:
    behaviour.write(folder)
    flags = ("--workers", "0") if kind == KIND else ("--workers", "1", "--chips", "none")
    with Farm(tempfile.mkdtemp(dir=folder)) as farm:
        farm.server()
        began = time.monotonic()
        farm.worker("host", "--runtime", RUNTIME, *flags)
        farm.api.wait_for_devices(1)
        job = farm.api.wait(farm.api.submit("*", level="smoke"), seconds=3600)
        seconds, results = time.monotonic() - began, farm.api.results(job["id"])
        listed = [
            each for each in results if lists_cases and (_is_not_right(each) or _is_plain(each))
        ]
        cases = {each["id"]: farm.api.items(f"/results/{each['id']}/cases") for each in listed}
    return Run(seconds, device.starts(folder), results, cases)


def _is_not_right(result: dict[str, Any]) -> bool:
    return result["verdict"] not in ("pass", "unsupported")


def _is_plain(result: dict[str, Any]) -> bool:
    return bool((result["dtype"], result["variant"], result["verdict"]) == ("float32", "", "pass"))


def _planted(plain: Run, absent: dict[str, Fault]) -> dict[str, Fault]:
    """The float32 kernels of ops that are spread evenly over the catalog, with their gradients."""
    ops = sorted({each["op"] for each in plain.results if _is_plain(each)})
    kernels = [_keys(plain, lambda each, op=op: each["op"] == op and _is_plain(each)) for op in ops]
    kernels = [keys for keys in kernels if keys.isdisjoint(absent)]
    total = _WRONG + _CRASHING
    chosen = [kernels[at * len(kernels) // total] for at in range(total)]
    return {
        key: "wrong" if at % (total // _CRASHING) else "crash"
        for at, keys in enumerate(chosen)
        for key in keys
    }


def _keys(run: Run, is_chosen: Callable[..., bool]) -> set[str]:
    ids = (case["id"] for each in filter(is_chosen, run.results) for case in run.cases[each["id"]])
    runs = (CaseRun(case_from_id(each, load_catalog()), Target(RUNTIME, "eager")) for each in ids)
    return {device.key_of(call_of(each.prepare())) for each in runs}


if __name__ == "__main__":
    sys.exit(main())
