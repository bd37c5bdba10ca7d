"""Choosing the next commit to test. Pure functions of the graph and of what has been seen.

Neither end is taken on trust. "The good end fails" and "the bad end passes" are two more answers
to tell apart, so an end costs a build only if the search comes to it. Earlier results only
say which commits to try first, since a host may have been upgraded after them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opfarm_models.messages.bisections import Mark

# A made-up child of the bad end. It is the suspect that is left if no commit fails.
NO_COMMIT = ""
# With merges, the most even split may leave a part that splits badly. So among at most so many
# suspects, the search plays the most even few to their end.
_LOOK_AHEAD_FROM = 48
_SPLITS_TRIED = 3


class Graph:
    """The commits after `good`, up to `bad`. A set of them is a mask, with a bit for each."""

    def __init__(self, parents: Mapping[str, Sequence[str]], good: str) -> None:
        """`parents` lists each commit after its own parents, and so ends with the bad end."""
        outside = {each for some in parents.values() for each in some} - {*parents, good}
        # A branch that was merged after `good` may have been started before it.
        older: dict[str, Sequence[str]] = dict.fromkeys(sorted(outside), ())
        whole = {**older, good: list(older), **parents, NO_COMMIT: list(parents)[-1:]}
        self.commits = list(whole)
        self._reach: dict[str, int] = {}
        self._settled: dict[tuple[int, int, int], bool] = {}
        for place, commit in enumerate(whole):
            self._reach[commit] = 1 << place | self.reach(whole[commit])

    def reach(self, commits: Iterable[str]) -> int:
        """These commits and their ancestors."""
        mask = 0
        for commit in commits:
            mask |= self._reach[commit]
        return mask

    def only(self, commits: Iterable[str]) -> int:
        return sum(1 << self.commits.index(commit) for commit in commits)

    def within(self, mask: int) -> list[str]:
        return [commit for place, commit in enumerate(self.commits) if mask >> place & 1]

    def can_settle(self, suspected: int, skipped: int, tests: int) -> bool:
        """Whether so many tests are sure to do, if no further commit is skipped."""
        if (testable := suspected & ~skipped).bit_count() > 2**tests:
            return False
        if (key := (suspected, skipped & suspected, tests)) not in self._settled:
            parts = [self._reach[each] & suspected for each in self.within(testable)[:-1]]
            parts.sort(key=lambda part: abs(2 * part.bit_count() - suspected.bit_count()))
            self._settled[key] = not parts or any(
                self.can_settle(part, skipped, tests - 1)
                and self.can_settle(suspected & ~part, skipped, tests - 1)
                for part in parts[:_SPLITS_TRIED]
            )
        return self._settled[key]

    def oldest(self, commits: Iterable[str]) -> str:
        return min([*commits, NO_COMMIT], key=lambda commit: self._reach[commit].bit_length())


@dataclass(frozen=True)
class Search:
    graph: Graph
    marks: Mapping[str, Mark]

    @property
    def suspects(self) -> list[str]:
        """Those that may be the first bad commit. The last is the oldest that is known to fail."""
        return self.graph.within(self._suspected())

    def next_commit(self, built: Mapping[str, Mark | None]) -> str | None:
        """None once no test could narrow the suspects.

        The `built` commits cost no build, and so come first. Each has what an earlier run of it
        showed, if there was one. That steers the search, but only `marks` clear a commit.
        """
        suspected = self._suspected()
        *older, _ = self.graph.within(suspected)
        if_bad = {each: (self.graph.reach([each]) & suspected).bit_count() for each in older}
        untested = [each for each in older if each not in self.marks]

        def suspects_left(commit: str) -> int:
            left = {Mark.BAD: if_bad[commit], Mark.GOOD: suspected.bit_count() - if_bad[commit]}
            return left.get(built.get(commit) or Mark.SKIPPED, max(left.values()))

        if free := [each for each in untested if each in built]:
            return min(free, key=suspects_left)
        even = sorted(_away_from_skipped(untested, if_bad), key=suspects_left)[:_SPLITS_TRIED]
        return self._surest(even, suspected) if even else None

    def _surest(self, commits: list[str], suspected: int) -> str:
        """The first of those that leave the fewest tests, whichever way they turn out."""
        graph, size = self.graph, suspected.bit_count()
        skipped = graph.only(self._marked(Mark.SKIPPED))
        for tests in range(size.bit_length() + 1 if size <= _LOOK_AHEAD_FROM else 0):
            for commit in commits:
                older = graph.reach([commit]) & suspected
                if all(graph.can_settle(p, skipped, tests) for p in (older, suspected & ~older)):
                    return commit
        return commits[0]

    def _suspected(self) -> int:
        graph = self.graph
        failing = graph.reach([graph.oldest(self._marked(Mark.BAD))])
        # A pass after a failure clears nothing: the case was mended, or it passed by chance.
        passing = (each for each in self._marked(Mark.GOOD) if failing & ~graph.reach([each]))
        return failing & ~graph.reach(passing)

    def _marked(self, mark: Mark) -> list[str]:
        return [commit for commit, each in self.marks.items() if each is mark]


def _away_from_skipped(untested: list[str], places: Mapping[str, int]) -> list[str]:
    """A build stays broken until it is mended, so each further skip doubles the distance."""
    skipped = [places[each] for each in places.keys() - untested]
    distance = 2 ** len(skipped) // 2
    far = [each for each in untested if all(abs(places[each] - at) >= distance for at in skipped)]
    return untested if len(skipped) < 2 else far or untested
