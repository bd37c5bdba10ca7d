import math
import random

import pytest

from benchmarks.bisection.graphs import GOOD, descendants, history, search
from benchmarks.bisection.oracle import git_bisect
from opfarm_api.jobs.bisections import repeats
from opfarm_api.jobs.bisections.evidence import Answer, Evidence
from opfarm_api.jobs.bisections.search import NO_COMMIT, Graph
from opfarm_models.messages.bisections import CommitRange, Outcome, Runs, Step
from opfarm_models.messages.reports import Symptom
from tests.support.histories import line, write_history


@pytest.mark.parametrize("parents", [line(64), history(0), history(20)])
def test_any_culprit_among_64_commits_takes_8_builds_wherever_one_is_broken(parents):
    graph = Graph(parents, GOOD)
    for culprit in parents:
        failing = descendants(parents, culprit)
        whole = search(graph, failing)
        assert whole.suspects == [culprit]
        for broken in whole.marks:
            end = search(graph, failing, [broken])
            assert len(end.marks) <= 8
            assert culprit in end.suspects


@pytest.mark.parametrize("seed", range(4))
def test_it_names_the_commits_that_git_does(tmp_path, seed):
    parents = history(seed)
    culprit = random.Random(seed).choice(list(parents)[8:-1])
    failing, broken = descendants(parents, culprit), parents[culprit][: seed % 2]
    theirs, _ = git_bisect(tmp_path, write_history(tmp_path, parents), failing, broken)
    assert set(search(Graph(parents, GOOD), failing, broken).suspects) == theirs


def test_a_passing_branch_that_started_before_the_good_end_does_not_vouch_for_it():
    parents = {"side": ["older"], "next": [GOOD], "merge": ["next", "side"]}
    graph = Graph(parents, GOOD)
    assert search(graph, [GOOD, "next", "merge"]).suspects == [GOOD]
    assert search(graph, ["side", "merge"]).suspects == ["side"]
    assert search(graph, ["merge"]).suspects == ["merge"]
    assert search(graph, []).suspects == [NO_COMMIT]


def test_a_long_run_of_broken_commits_is_not_built_one_by_one():
    parents = line(256)
    broken = [f"c{at}" for at in range(100, 156)]
    end = search(Graph(parents, GOOD), descendants(parents, "c200"), broken)
    assert end.suspects == ["c200"]
    assert len(end.marks) <= 16


def decided(rate_of, seed=0, size=32, obstacle=""):
    """The answer on a line of commits whose ids are their places, and the steps."""
    ids, chance, steps = [f"{at:07}" for at in range(size + 1)], random.Random(seed), {}
    commits = [{"commit": ids[at + 1], "parents": [ids[at]]} for at in range(size)]
    listing = CommitRange(good={"commit": ids[0]}, commits=commits)
    while True:
        trial = Evidence(listing, list(steps.values()), Runs(failures=3)).decide({})
        if isinstance(trial, Answer):
            return trial, steps
        commit = trial.commit.commit
        step = steps.get(commit) or Step(commit=commit, build=1, is_new_build=True)
        failures = sum(chance.random() < rate_of(int(commit)) for _ in range(trial.runs))
        runs = step.runs + Runs(passes=trial.runs - failures, failures=failures)
        steps[commit] = step.model_copy(update={"runs": runs, "obstacle": obstacle})


@pytest.mark.parametrize("rate", [0.5, 0.1, 0.02])
def test_an_unsteady_case_that_seemed_steady_is_never_put_down_to_another_commit(rate):
    answers = [decided(lambda at: rate * (at >= 11), seed)[0] for seed in range(30)]
    named = [int(each.commits[0].commit) for each in answers if each.commits]
    assert set(named) == {11}
    assert len(named) >= 20  # In the others, no commit failed at all.


def test_a_case_that_fails_too_rarely_gives_no_culprit():
    rates = iter([1.0] + [0.0] * 100_000)
    answer, steps = decided(lambda at: next(rates))
    assert (answer.outcome, answer.commits) == (Outcome.TOO_RARE, ())
    assert sum(step.runs.total for step in steps.values()) == repeats.MOST_RUNS


def test_it_stops_where_no_commit_builds():
    answer, steps = decided(lambda at: 0, size=200, obstacle="broken")
    assert (len(steps), answer.commits) == (40, ())


@pytest.mark.parametrize(("failures", "passes"), [(3, 0), (1, 2), (10, 990)])
def test_the_passes_needed_are_the_fewest_that_keep_the_risk(failures, passes):
    def chance(more):  # The beta-binomial distribution, with a flat prior
        runs = passes + failures
        return math.comb(runs + 1, failures + 1) / math.comb(runs + 1 + more, failures + 1)

    needed = repeats.passes_needed(Runs(passes=passes, failures=failures))
    assert chance(needed) <= repeats.RISK < chance(needed - 1)


@pytest.mark.parametrize(
    ("sought", "seen", "is_alike"),
    [
        ("wrong values", "wrong values", True),
        ("kills its process", "corrupts memory", True),
        ("wrong values", "imprecise values", False),
        ("wrong values", "raises ValueError", False),
        ("wrong shape", "raises ValueError", False),
    ],
)
def test_only_a_like_failure_makes_a_commit_bad(sought, seen, is_alike):
    sought, runs = Symptom(verdict="fail", cause=sought), [Symptom(verdict="fail", cause=seen)]
    assert repeats.count(runs, sought).failures == is_alike
    assert bool(repeats.obstacle(runs, sought)) != is_alike
