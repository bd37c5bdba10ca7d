"""Switch on each bug of the plug-in device, run its cells, and count the catches: [BUG...]"""

import argparse
import sys
from collections import Counter

from benchmarks.planted.plugin.bugs import BUGS, KINDS, Bug
from benchmarks.planted.plugin.detection import Catch, plugin_bench
from opfarm_ops.vocabulary import Level

_TARGET = 0.95


def main() -> int:
    prog = "python -m benchmarks.planted.plugin"
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help="default: all of them")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.bugs) - set(BUGS):
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    catches: dict[Bug, Catch | None] = {}
    with plugin_bench(options.seed) as bench:
        for bug in map(BUGS.__getitem__, options.bugs or BUGS):
            catches[bug] = bench.catch(bug)
            print(f"{bug.kernel:13} {bug.name:28}{_described(catches[bug])}", flush=True)
    _print_kinds(catches)
    caught = sum(map(bool, catches.values()))
    print(f"\nopfarm catches {caught} of {len(catches)} ({caught / len(catches):.0%})")
    alarms = bench.false_alarms()
    print(f"with no bug, {len(alarms)} failures are not the CPU's too", *alarms, sep="\n  ")
    return int(caught < _TARGET * len(catches) or bool(alarms))


def _described(catch: Catch | None) -> str:
    if catch is None:
        return "MISSED"
    failure = catch.failure
    return f"{catch.level:10}{failure.cause[:44]} ({catch.cases} cases, as {failure.case_id})"


def _print_kinds(catches: dict[Bug, Catch | None]) -> None:
    print(f"\n{'kind':34}{'planted':>9}{'standard':>10}{'thorough':>10}")
    for kind, bugs in KINDS.items():
        if tried := [catches[bug] for bug in bugs if bug in catches]:
            levels = Counter(catch.level for catch in tried if catch)
            print(f"{kind:34}{len(tried):9}{levels[Level.STANDARD]:10}{levels[Level.THOROUGH]:10}")


if __name__ == "__main__":
    sys.exit(main())
