import threading

import pytest

from benchmarks.bisection.graphs import GOOD, history
from opfarm_models.messages.workers import CommitsWork
from opfarm_workers.builds import commit_ranges
from opfarm_workers.execution import HostFaultError
from tests.support.builds import Repository
from tests.support.histories import AUTHOR, line, write_history
from tests.support.listener import Listener, Reply


@pytest.fixture
def ids(tmp_path):
    return write_history(tmp_path / "origin", line(6))


@pytest.fixture
def listed(tmp_path):
    def listed(good, bad, repository=f"file://{tmp_path}/origin"):
        work = CommitsWork(repository=repository, goods=[good], bad=bad)
        return commit_ranges.list_commits(work, tmp_path, threading.Event())

    return listed


def test_it_lists_a_graph_with_merges_parents_first(tmp_path, listed):
    parents = history(seed=0)
    ids = write_history(tmp_path / "origin", parents)

    found = listed(ids[GOOD][:7], ids["c63"][:9])

    assert (found.good.commit, found.good.author, found.is_on_a_branch) == (ids[GOOD], AUTHOR, True)
    expected = {ids[name]: [ids[each] for each in some] for name, some in parents.items()}
    assert {each.commit: each.parents for each in found.commits} == expected
    order = [ids[GOOD], *(each.commit for each in found.commits)]
    assert all(order.index(p) < order.index(c) for c, some in expected.items() for p in some)


@pytest.mark.parametrize("digits", [8, 40])
@pytest.mark.parametrize("ref", ["refs/pull/7/head", "refs/heads/gh-readonly-queue/main/pr-7"])
def test_a_pull_requests_commit_is_found_and_is_on_no_branch(tmp_path, ids, listed, digits, ref):
    origin = Repository(tmp_path / "origin")
    origin.git("update-ref", ref, "main")
    origin.git("reset", "--quiet", "--hard", ids["c1"])

    found = listed(ids["c3"][:digits], ids["c5"][:digits])
    assert (len(found.commits), found.is_on_a_branch) == (2, False)


def test_any_subject_stays_one_short_text(tmp_path, ids, listed):
    origin = Repository(tmp_path / "origin")
    origin.git("commit", "--quiet", "--allow-empty", "-m", "修复\u2028\x1b[2J" + "x" * 500)

    (commit,) = listed(ids["c5"], origin.git("rev-parse", "HEAD")).commits
    assert (commit.subject[:3], len(commit.subject)) == ("修复\u2028", 200)


def test_ends_that_make_no_range_are_named(ids, listed, monkeypatch):
    assert "no single commit abcdef12; push it" in listed(ids["c0"], "abcdef12").problem
    assert f"no single commit {'a' * 40}" in listed("a" * 40, ids["c5"]).problem
    assert "is not an ancestor" in listed(ids["c5"], ids["c1"]).problem
    assert "are one commit" in listed(ids["c5"][:7], ids["c5"]).problem
    monkeypatch.setattr(commit_ranges, "MAX_COMMITS", 4)
    assert "over 4 commits apart" in listed(ids["c0"], ids["c5"]).problem


def test_a_shallow_repository_serves_only_the_range_that_it_has(tmp_path, ids, listed):
    shallow = f"{tmp_path}/shallow"
    Repository(tmp_path / "origin").git(
        "clone", "-q", "--depth=3", f"file://{tmp_path}/origin", shallow
    )

    assert len(listed(ids["c3"], ids["c5"], shallow).commits) == 2
    assert "shallow clone" in listed(ids["c0"], ids["c5"], shallow).problem


def test_a_repository_that_is_not_there_is_the_hosts_fault_and_its_login_is_hidden(ids, listed):
    with Listener() as server:
        server.fail("GET", Reply(status=404), times=10)
        with pytest.raises(HostFaultError, match="could not read") as raised:
            listed(ids["c0"], ids["c5"], f"http://ci:hunter2@{server.host}/none.git")
    assert "hunter2" not in str(raised.value)
