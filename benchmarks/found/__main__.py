"""Look for each known bug with the catalog's general cases, at standard level."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks.found.known import KNOWN
from benchmarks.found.search import case_that_finds, reproduces
from benchmarks.found.symptoms import KnownBug
from benchmarks.local import local_backend
from opfarm_workers.execution import Backend
from opfarm_workers.runners import list_runtimes

FOUND, MISSED = "found", "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.found", description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="default: every op with a known bug")
    parser.add_argument("--python", action="append", default=[], help="one with an older release")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    bugs = [bug for bug in KNOWN if not options.ops or bug.op in options.ops]
    if not bugs:
        parser.error(f"no known bug is in {', '.join(options.ops)}")
    tally = Counter[str]()
    with ExitStack() as stack:
        backends = _backends(bugs, [sys.executable, *options.python], stack)
        for bug in bugs:
            status, case_id = _look_for(bug, backends.get(bug.release), options.seed)
            tally[status] += 1
            cell = bug.cell
            print(f"{status}: {bug.release} {cell.op} {cell.dtype} {cell.mode}: {bug.what}")
            print(f"    {case_id}\n" * bool(case_id), end="", flush=True)
    print("\n" + ", ".join(f"{count} {status}" for status, count in tally.items()))
    return int(MISSED in tally)


def _backends(bugs: Sequence[KnownBug], pythons: list[str], stack: ExitStack) -> dict[str, Backend]:
    """By release, such as `torch 2.13.0`."""
    wanted = {bug.release.split()[0] for bug in bugs}
    backends = {}
    for python in pythons:
        for runtime in wanted.intersection(list_runtimes(python)):
            backend = stack.enter_context(local_backend(runtime, python=python))
            backends[f"{runtime} {backend.describe().versions[runtime].partition('+')[0]}"] = (
                backend
            )
    return backends


def _look_for(bug: KnownBug, backend: Backend | None, seed: int) -> tuple[str, str | None]:
    if backend is None:
        return "not installed", None
    if not reproduces(bug, backend):
        return "absent on this CPU", None
    case_id = case_that_finds(bug, backend, seed)
    return FOUND if case_id else MISSED, case_id


if __name__ == "__main__":
    sys.exit(main())
