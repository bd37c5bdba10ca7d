import pytest

from opfarm_api.jobs.bisections import automatic

OPS = ["add", "exp", "rsqrt", "tanh"]


def bisections(lab):
    return [job for job in lab.api.items("/jobs") if job["bisects"]]


def test_a_new_failure_of_the_main_branch_is_bisected_once(lab_on_each_database):
    lab = lab_on_each_database
    lab.configure(bisect=True)
    lab.run("good")
    failure = lab.run("c12", {"a": "fail"})
    (job,) = bisections(lab)
    assert (job["bisects"], job["spec"]["priority"]) == (failure, automatic.PRIORITY)
    assert lab.finish(job)["commit"] == lab.ids["c9"]

    later = lab.run("c15", {"a": "fail"})
    assert len(bisections(lab)) == 1
    assert lab.api.get(f"/failures/{later}")["bisection"]["commit"] == lab.ids["c9"]
    assert lab.start(later)["id"] == job["id"]


def test_two_commits_that_end_out_of_order_start_one(lab):
    lab.configure(bisect=True)
    lab.run("good", committed_at="2020-01-01T00:00:00Z")
    lab.run("c15", {"a": "fail"}, committed_at="2020-01-03T00:00:00Z")
    lab.run("c12", {"a": "fail"}, committed_at="2020-01-02T00:00:00Z")
    assert len(bisections(lab)) == 1


@pytest.mark.parametrize(
    ("settings", "spec"),
    [({}, {}), ({"bisect": True}, {"branch": "topic"}), ({"bisect": True}, {"pull_request": 7})],
)
def test_nothing_else_starts_one(lab, settings, spec):
    lab.configure(**settings)
    lab.run("good")
    assert lab.regress(**spec)
    assert not bisections(lab)


def test_a_case_that_never_passed_starts_none(lab):
    lab.configure(bisect=True)
    lab.run("c15", {"a": "fail"})
    assert not bisections(lab)


@pytest.mark.parametrize(("in_a_day", "started"), [(10, 3), (2, 2)])
def test_they_are_capped(lab, monkeypatch, in_a_day, started):
    monkeypatch.setattr(automatic, "MOST_IN_A_DAY", in_a_day)
    lab.configure(bisect=True)
    failure = lab.regress(ops=OPS)

    assert len(bisections(lab)) == started
    job = lab.api.job(lab.api.get(f"/failures/{failure}")["result"]["job"])
    assert "further new failures are not bisected" in job["notes"][-1]


def test_the_setting_needs_a_build_command_and_shows_only_once_it_is_set(lab):
    assert "bisect" not in lab.api.get("/projects/default")["settings"]
    assert "build_command" in lab.api.call("PUT", "/projects/other", {"bisect": True}).text
