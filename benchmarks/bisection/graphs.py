"""Seeded histories, and the farm's search run over them with no farm."""

import random
from collections.abc import Collection, Mapping, Sequence

from opfarm_api.jobs.bisections.search import Graph, Search
from opfarm_models.messages.bisections import Mark

GOOD = "good"
Parents = Mapping[str, Sequence[str]]


def history(seed: int, size: int = 64) -> dict[str, list[str]]:
    """A main line that merges branches of 1 to 8 commits, each started up to 6 commits back."""
    chance, main = random.Random(seed), [GOOD]
    parents: dict[str, list[str]] = {}
    share_of_merges = chance.choice([0.1, 0.25, 0.5])

    def commit(*of: str) -> str:
        parents[name := f"c{len(parents)}"] = list(of)
        return name

    while (room := size - len(parents)) > 0:
        if room > 1 and chance.random() < share_of_merges:
            tip = chance.choice(main[-7:])
            for _ in range(chance.randint(1, min(8, room - 1))):
                tip = commit(tip)
            main.append(commit(main[-1], tip))
        else:
            main.append(commit(main[-1]))
    return parents


def descendants(parents: Parents, commit: str) -> set[str]:
    """With the commit itself."""
    found = {commit}
    for each, its_parents in parents.items():
        if found.intersection(its_parents):
            found.add(each)
    return found


def search(
    graph: Graph,
    failing: Collection[str],
    broken: Collection[str] = (),
    built: Mapping[str, Mark | None] | None = None,
) -> Search:
    """The search at its end. It has a mark for each commit that was tested."""
    marks: dict[str, Mark] = {}
    while commit := Search(graph, marks).next_commit(built or {}):
        mark = Mark.BAD if commit in failing else Mark.GOOD
        marks[commit] = Mark.SKIPPED if commit in broken else mark
    return Search(graph, marks)
