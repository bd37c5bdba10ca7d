"""A cancelled job says what ran and what did not."""

from opfarm_models.messages.jobs import JobView
from tests.support.scripted import ONE_CELL

OPS = {"add", "matmul", "softmax"}


def test_a_cancelled_job_is_not_complete_and_its_rerun_does_the_rest(api):
    device = api.device()
    job_id = api.submit(*OPS, **ONE_CELL)
    assert not api.job(job_id)["can_rerun"]
    device.report(device.claim())
    left = sorted(OPS - {result["op"] for result in api.results(job_id)})
    progress = api.job(job_id)["progress"]
    assert len(left) == 2
    assert 0 < progress < 1

    job = api.post(f"/jobs/{job_id}/cancel")
    assert (job["state"], job["progress"], job["can_rerun"]) == ("cancelled", progress, True)
    assert JobView(**job).totals.endswith(f"1 pass. Not run: 2 cells ({', '.join(left)}).")
    assert api.post(f"/jobs/{job_id}/cancel") == job

    rerun = api.post(f"/jobs/{job_id}/rerun")["id"]
    device.work()
    assert sorted(result["op"] for result in api.results(rerun)) == left
    assert not api.job(rerun)["can_rerun"]


def test_a_job_that_was_never_planned_has_no_progress(sqlite_api):
    job = sqlite_api.post(f"/jobs/{sqlite_api.submit('add', wait=True)}/cancel")
    assert (job["progress"], job["not_run"], job["can_rerun"]) == (0, None, True)


def test_only_the_first_of_many_ops_are_named(sqlite_api):
    sqlite_api.device()
    job = sqlite_api.post(f"/jobs/{sqlite_api.submit('*s*', **ONE_CELL)}/cancel")
    not_run = job["not_run"]
    assert len(not_run["names"]) == 20
    assert JobView(**job).totals.endswith(f" and {not_run['more_names']} more).")
