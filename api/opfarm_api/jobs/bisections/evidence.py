"""What a bisection's steps add up to: the next thing to run, or the answer. Pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from opfarm_api.jobs.bisections import repeats
from opfarm_api.jobs.bisections.search import NO_COMMIT, Graph, Search
from opfarm_models.messages.bisections import CommitRange, CommitRef, Mark, Outcome, Runs, Step
from opfarm_models.messages.formatting import counted

MOST_COMMITS_TESTED = 40
MOST_FARM_FAULTS = 3
_CANDIDATES_NAMED = 5


@dataclass(frozen=True)
class Trial:
    commit: CommitRef
    runs: int


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    reason: str
    commits: Sequence[CommitRef] = ()


class Evidence:
    def __init__(self, listing: CommitRange, steps: Sequence[Step], first_runs: Runs) -> None:
        """`first_runs` give the case's rate of failure, until some commit has failed."""
        assert listing.good
        self._good, self._bad = listing.good, listing.commits[-1]
        self._range = {each.commit: each for each in listing.commits}
        self._steps = {step.commit: step for step in steps}
        self._graph = Graph({c.commit: c.parents for c in listing.commits}, self._good.commit)
        failing = (step.commit for step in steps if step.mark is Mark.BAD)
        # A later commit may have made it fail more often, so the oldest gives the rate.
        self._oldest_bad = self._steps.get(self._graph.oldest(failing))
        self._bad_runs = self._oldest_bad.runs if self._oldest_bad else first_runs
        self._passes_needed = repeats.passes_needed(self._bad_runs)

    @cached_property
    def _search(self) -> Search:
        marks = {
            commit: step.mark
            for commit, step in self._steps.items()
            if step.mark and (step.mark is not Mark.GOOD or step.runs.passes >= self._passes_needed)
        }
        return Search(self._graph, marks)

    @property
    def suspects(self) -> list[CommitRef]:
        """Those after the good end."""
        return [self._ref(each) for each in self._search.suspects if each in self._range]

    def decide(self, built: Mapping[str, Mark | None]) -> Trial | Answer:
        """`built` is as for `Search.next_commit`."""
        if len(faults := self._farm_faults(list(self._steps))) >= MOST_FARM_FAULTS:
            return _farm_failed(faults[-1])
        tried = {commit: step.mark for commit, step in self._steps.items()}
        if not (commit := self._search.next_commit({**built, **tried})):
            return self._answer()
        if commit not in tried and len(tried) >= MOST_COMMITS_TESTED:
            return self._answer(f"it stopped after testing {MOST_COMMITS_TESTED} commits")
        bad = self._oldest_bad
        if bad and not bad.obstacle and (more := repeats.runs_for_rate(bad.runs)):
            return Trial(self._ref(bad.commit), more)
        if self._passes_needed > repeats.MOST_RUNS:
            rate = f"{self._bad_runs.failures:,} of {self._bad_runs.total:,} runs"
            problem = f"the case fails too rarely to clear a commit: in {rate}"
            return Answer(Outcome.TOO_RARE, problem)
        passes = self._steps[commit].runs.passes if commit in tried else 0
        return Trial(self._ref(commit), max(self._passes_needed - passes, repeats.LEAST_RUNS))

    def _answer(self, why_several: str = "skipped commits hide it") -> Answer:
        *others, last = suspects = self._search.suspects
        if faults := self._farm_faults(suspects):
            return _farm_failed(faults[-1])
        if last == NO_COMMIT:
            step = self._steps.get(self._bad.commit)
            problem = f"the failure was not reproduced at the bad end {self._bad.commit[:10]}"
            return Answer(Outcome.NOT_REPRODUCED, f"{problem}: {_why_not_bad(step, why_several)}")
        if last not in self._range:
            where = "the good end" if last == self._good.commit else "an ancestor of the good end"
            advice = "give an older one, or look for a change in the hosts"
            return Answer(Outcome.GOOD_FAILS, f"the case fails at {last[:10]}, {where}; {advice}")
        if not others:
            culprit = self._ref(last)
            return Answer(Outcome.FOUND, f"the first bad commit is {culprit}", [culprit])
        names = ", ".join(each[:10] for each in suspects[-_CANDIDATES_NAMED:])
        names = f"{'..., ' * (len(suspects) > _CANDIDATES_NAMED)}{names}"
        older = "" if set(others) <= self._range.keys() else ", or an older one"
        among = f"one of these {counted(len(suspects), 'commit')}{older}"
        reason = f"the first bad commit is {among}, since {why_several}: {names}"
        return Answer(Outcome.AMBIGUOUS, reason, [self._ref(each) for each in suspects])

    def _farm_faults(self, commits: Sequence[str]) -> list[Step]:
        steps = (self._steps[each] for each in commits if each in self._steps)
        return [step for step in steps if step.is_farms_fault and step.mark is Mark.SKIPPED]

    def _ref(self, commit: str) -> CommitRef:
        known = self._good if commit == self._good.commit else self._range.get(commit)
        return CommitRef(**dict(known)) if known else CommitRef(commit=commit)


def _farm_failed(step: Step) -> Answer:
    return Answer(Outcome.ERROR, f"the farm could not test {step.commit[:10]}: {step.obstacle}")


def _why_not_bad(step: Step | None, untested: str) -> str:
    if not step:
        return untested
    return step.obstacle or f"the case passed {counted(step.runs.passes, 'run')} there"
