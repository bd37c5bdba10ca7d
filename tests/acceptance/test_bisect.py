"""`opfarm bisect` on a real farm, with git and the stand-in device."""

import pytest

from benchmarks.bisection import real_farm
from tests.support.builds import Repository


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with real_farm.regressed(tmp_path_factory.mktemp("bisect"), compiles=False) as regression:
        yield regression


def test_it_finds_one_culprit_among_64_commits_in_8_builds_and_changes_nothing(made):
    def state():
        files = {path: path.read_bytes() for path in made.checkout.rglob("*") if path.is_file()}
        return files, made.farm.api.items("/history")

    before = state()
    started = made.bisect("--detach", "--bad", "HEAD")
    found = made.bisect()

    assert (found["id"], found["commits"]) == (started["id"], 64)
    assert found["commit"] == made.ids[real_farm.CULPRIT]
    assert found["builds"] <= 8
    skipped = [step["commit"] for step in found["steps"] if step["obstacle"]]
    assert skipped == [made.ids[real_farm.BROKEN]]
    assert state() == before
    shown = made.farm.cli("bisect", made.failure, cwd=made.checkout).stdout
    assert f"the first bad commit is {found['commit'][:10]} Change {real_farm.CULPRIT}" in shown


def test_names_that_lead_nowhere_are_bad_usage(made, tmp_path):
    def refusal(*flags, cwd=tmp_path / "clone"):
        done = made.farm.cli("bisect", made.failure, *flags, cwd=cwd)
        assert done.returncode == 2, done.stdout + done.stderr
        return done.stderr

    Repository(made.checkout).git(
        "clone", "-q", "--depth=1", made.checkout.as_uri(), tmp_path / "clone"
    )
    Repository(tmp_path / "clone").commit({})

    assert "push it" in refusal("--bad", "HEAD")
    assert "git fetch --unshallow" in refusal("--good", "HEAD~5")
    assert "has no commit 'v9'" in refusal("--good", "v9", cwd=made.checkout)
    assert "is not being bisected" in refusal("--cancel")


def test_cancelling_one_of_two_bisections_names_the_other(made):
    for device in made.farm.api.items("/devices"):  # So that neither can end by itself.
        assert made.farm.cli("device", "drain", device["id"]).returncode == 0
    first, second = (made.bisect("--detach", "--good", f"HEAD~{back}") for back in (20, 21))
    told = [made.farm.cli("bisect", made.failure, "--cancel") for _ in range(2)]
    assert f"Job {second['id']}: cancelled" in told[0].stdout
    assert f"job {first['id']} still bisects" in told[0].stderr
    assert (f"Job {first['id']}: cancelled" in told[1].stdout, told[1].stderr) == (True, "")
