"""Histories of a few jobs, in each of which an earlier job was narrower than a later one."""

from dataclasses import replace

import pytest

from opfarm_models.tables.projects import KnownFailure
from tests.api.gate.history import History
from tests.api.gate.truth import Build, Cell, Outcome, cases_in

CELL = Cell("exp", "float32")
GOOD = Build("good")


def conclusion(history):
    *_, job = history.finish()
    return job.view["conclusion"]


def played(api, *pushes):
    """Each push is the next commit's build, and its job's filters."""
    history = History(api, commits=[build for build, _ in pushes])
    for commit, (_, filters) in enumerate(pushes):
        history.push(commit, **filters)
        conclusion(history)
    return history


def without_cell(name, how=Outcome.NO_CELL):
    return Build(name, absent={CELL: how})


def test_a_lost_cell_blocks_though_only_an_older_commit_ran_it(sqlite_api):
    history = played(sqlite_api, (GOOD, {}), (Build("tip"), {"ops": ["rsqrt"]}))
    history.open_pull_request(without_cell("pull"))
    assert conclusion(history) == "failure"


def test_a_lost_cell_blocks_though_its_newest_result_is_of_other_classes(sqlite_api):
    history = played(sqlite_api, (GOOD, {}), (GOOD, {"classes": ["edge"]}))
    history.open_pull_request(without_cell("pull"), classes=["ordinary"])
    assert conclusion(history) == "failure"


@pytest.mark.parametrize("how", [Outcome.NO_CELL, Outcome.NO_KERNEL])
@pytest.mark.parametrize("build", ["tip", "rebuilt"])
def test_what_the_branch_itself_lost_unseen_does_not_block(sqlite_api, how, build):
    history = played(sqlite_api, (GOOD, {}), (without_cell("tip", how), {"ops": ["rsqrt"]}))
    history.open_pull_request(without_cell(build, how), seed=1)
    assert conclusion(history) == "success"


def test_a_narrowed_entry_leaves_out_a_case_that_a_narrow_job_saw_mended(sqlite_api):
    smoke, *_, other = cases_in(CELL, "standard", 0, [])
    broken = Build("broken", dict.fromkeys([smoke, other], Outcome.WRONG))
    mended = Build("mended", {other: Outcome.WRONG})
    history = played(sqlite_api, (broken, {}), (mended, {"level": "smoke"}))
    entry = sqlite_api.post("/known-failures", {"pattern": {"op": "exp"}, "reason": "old"})["id"]
    with sqlite_api.farm.writing() as session:
        row = session.get_one(KnownFailure, entry)
        row.causes = row.cases = None
    sqlite_api.post(f"/known-failures/{entry}/narrow")

    history.open_pull_request(replace(broken, name="pull"))
    assert conclusion(history) == "failure"
