"""Count the builds that find one culprit among 64 commits, with merges and a broken commit.

Every place of the culprit is tried with every place of the broken commit, which makes 204,800
searches for each row. Every build counts, with the broken one and those of the ends. `git bisect`
checks neither end. `--farm` compiles the test plug-in at each step.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from benchmarks.bisection import real_farm
from benchmarks.bisection.graphs import GOOD, descendants, history, search
from benchmarks.bisection.oracle import git_bisect
from opfarm_api.jobs.bisections.search import Graph
from opfarm_models.messages.bisections import Mark
from tests.support.histories import write_history

TARGET = 8


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bisection", description=__doc__)
    parser.add_argument("--graphs", type=int, default=50)
    parser.add_argument("--against-git", type=int, default=20, metavar="SEARCHES")
    parser.add_argument("--farm", action="store_true", help="also bisect once on a real farm")
    options = parser.parse_args()
    worst = max(
        _count("ends never built", options.graphs, {}),
        _count("ends built before", options.graphs, {GOOD: Mark.GOOD, "c63": Mark.BAD}),
    )
    agrees = _compare_with_git(options.against_git)
    is_right = _on_a_farm() if options.farm else True
    return 0 if worst <= TARGET and agrees and is_right else 1


def _count(title: str, graphs: int, built: Mapping[str, Mark]) -> int:
    """Every place of the culprit, with every place of the broken commit."""
    builds, several = Counter[int](), 0
    for parents in map(history, range(graphs)):
        graph = Graph(parents, GOOD)
        for culprit in parents:
            failing = descendants(parents, culprit)
            whole = search(graph, failing, built=built)
            for broken in parents:  # One that is never tested changes nothing.
                end = search(graph, failing, [broken], built) if broken in whole.marks else whole
                assert culprit in end.suspects
                builds[len(end.marks.keys() - built.keys())] += 1
                several += len(end.suspects) > 1
    total = builds.total()
    shares = ", ".join(f"{n}: {builds[n] / total:.2%}" for n in sorted(builds))
    print(f"{title}: {total:,} searches, at worst {max(builds)} builds ({shares})")
    print(f"  the broken commit leaves several suspects in {several / total:.1%}")
    return max(builds)


def _compare_with_git(searches: int) -> bool:
    ours, theirs, same = [], [], 0
    for seed in range(searches):
        parents = history(seed)
        culprit, broken = random.Random(seed).choices(list(parents), k=2)
        failing = descendants(parents, culprit)
        end = search(Graph(parents, GOOD), failing, [broken])
        with tempfile.TemporaryDirectory() as folder:
            ids = write_history(Path(folder), parents)
            suspects, tests = git_bisect(Path(folder), ids, failing, [broken])
        same += suspects == {*end.suspects} & {*parents}
        ours.append(len(end.marks))
        theirs.append(tests)
    if searches:
        print(f"git bisect gives the same answer in {same} of {searches} searches")
        for name, counts in {"opfarm": ours, "git, which checks no end": theirs}.items():
            print(f"  {name}: {fmean(counts):.2f} builds on average, {max(counts)} at worst")
    return same == searches


def _on_a_farm() -> bool:
    with tempfile.TemporaryDirectory() as folder, real_farm.regressed(Path(folder)) as made:
        started = time.monotonic()
        found = made.bisect()
    is_right = found["commit"] == made.ids[real_farm.CULPRIT]
    print(f"on a farm: {found['reason']}, which is {'right' if is_right else 'WRONG'}")
    print(f"  {found['builds']} builds, {time.monotonic() - started:.0f} s")
    return bool(is_right and found["builds"] <= TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
