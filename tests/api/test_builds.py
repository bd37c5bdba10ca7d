import hashlib

import pytest

from opfarm_api.scheduler.build_tasks import give_up_lost_builds
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.scripted import ONE_CELL, scripted_farm

PINNED = {"requirements": ["paddlepaddle==3.0.0"]}


def upload(api, content, sha256=None):
    sha256 = sha256 or hashlib.sha256(content).hexdigest()
    path = f"/api/v1/artifacts/{sha256}"
    return sha256, api.http.put(path, content=content, headers=bearer(ADMIN_TOKEN))


def test_a_shard_waits_for_its_build_and_holds_no_chip_meanwhile(api):
    device = api.device()
    job = api.submit("rsqrt", build=PINNED, **ONE_CELL)
    order = device.claim_build()
    assert (order["requirements"], order["runtimes"]) == (PINNED["requirements"], ["paddle"])
    assert api.job(job)["reason"] == "building on host1"
    assert device.run()["conclusion"] == "success"
    assert api.job(job)["state"] == "queued"

    device.report_build(order)
    assert device.claim()["build"] == order["key"]
    api.submit("add", build=PINNED, **ONE_CELL)
    assert device.claim_build() is None


def test_a_failed_build_is_red_with_its_log_and_blames_no_op(api):
    device = api.device()
    job_id = api.submit("rsqrt", build=PINNED, **ONE_CELL)
    device.report_build(device.claim_build(), ok=False, log="no matching distribution")
    job = api.job(job_id)
    assert (job["conclusion"], api.results(job_id)) == ("failure", [])
    assert "no matching distribution" in job["reason"]
    assert api.get(f"/builds/{job['build']}")["orders"][0]["state"] == "failed"


def test_a_failed_build_leaves_its_branch_with_no_all_clear(api):
    def read(path):
        return api.http.get(path, headers=bearer(ADMIN_TOKEN)).text

    device = api.device()
    device.run(branch="main")
    api.submit("rsqrt", build=PINNED, branch="main", **ONE_CELL)
    device.report_build(device.claim_build(), ok=False, log="no matching distribution")
    assert "ended in failure: the build failed" in read("/")
    assert " pass, out of date<" in read("/badge.svg")
    api.post(f"/jobs/{api.submit('rsqrt', branch='main', **ONE_CELL)}/cancel")
    assert " pass, out of date<" in read("/badge.svg")
    device.run(branch="main")
    assert " pass<" in read("/badge.svg")


def test_a_late_job_of_an_older_commit_hides_no_failed_build(api):
    device, older = api.device(), {"branch": "main", "commit": "a" * 40}
    device.run(**older)
    api.submit("rsqrt", build=PINNED, branch="main", commit="b" * 40, **ONE_CELL)
    device.report_build(device.claim_build(), ok=False, log="no matching distribution")
    device.run(**older)
    assert " pass, out of date<" in api.http.get("/badge.svg").text


def test_a_build_that_hosts_keep_losing_is_an_error(api):
    device = api.device()
    job = api.submit("rsqrt", build=PINNED, **ONE_CELL)
    while order := device.claim_build():
        give_up_lost_builds(api.farm)
        assert api.job(job)["state"] == "queued"
        device.report_build(order, ok=False, host_fault=True, log="disk full")
    give_up_lost_builds(api.farm)
    assert api.job(job)["conclusion"] == "error"


def test_a_commit_is_compiled_once_for_each_platform(api):
    first, second = api.device("a:chip0"), api.device("b:chip0")
    api.put("/projects/default", {"repository": "/srv/plugin.git", "build_command": "make"})
    api.submit("rsqrt", build={"commit": "ABCDEF1"}, **ONE_CELL)
    order = first.claim_build()
    checkout = {"repository": "/srv/plugin.git", "commit": "abcdef1"}
    assert order["compilation"] == {"checkout": checkout, "command": "make"}
    assert second.claim_build() is None

    compiled = [{"name": "plugin.so", "sha256": upload(api, b"library")[0]}]
    first.report_build(order, compiled=compiled)
    order = second.claim_build()
    assert (order["compilation"], order["artifacts"]) == (None, compiled)


def test_a_build_that_is_wrong_on_one_chip_does_not_quarantine_it(sqlite_api):
    first, second = sqlite_api.device("a:chip0"), sqlite_api.device("a:chip1")
    job = sqlite_api.submit("rsqrt", build=PINNED, **ONE_CELL)
    first.report_build(first.claim_build())
    second.installed = first.installed
    first.work({"a": "fail"})
    second.work(repeats={"a": ["pass"] * 3})
    assert sqlite_api.job(job)["counts"] == {"flaky": 1}
    assert sqlite_api.devices()[first.id]["health"] == "healthy"


def test_a_build_needs_a_worker_that_allows_it(sqlite_api):
    sqlite_api.device(allows_builds=False)
    response = sqlite_api.call("POST", "/jobs", {"ops": ["add"], "build": PINNED})
    assert "--allow-builds" in response.json()["detail"]


@pytest.mark.parametrize(
    ("content", "sha256", "status"), [(b"wheel", "0" * 64, 422), (b"x" * 11, None, 413)]
)
def test_a_wrong_or_oversized_upload_leaves_nothing(tmp_path, content, sha256, status):
    with scripted_farm(tmp_path, max_artifact_bytes=10) as api:
        assert upload(api, content, sha256)[1].status_code == status
        assert list(api.farm.artifacts.folder.glob("*")) == []


def test_a_wheel_must_be_uploaded_before_a_job_names_it(sqlite_api):
    sqlite_api.device()
    sha256 = hashlib.sha256(b"wheel").hexdigest()
    job = {
        "ops": ["add"],
        "build": {"wheels": [{"name": "a-1-py3-none-any.whl", "sha256": sha256}]},
    }
    assert "has not been uploaded" in sqlite_api.call("POST", "/jobs", job).text
    upload(sqlite_api, b"wheel")
    assert sqlite_api.call("POST", "/jobs", job).status_code == 201
    assert sqlite_api.get(f"/artifacts/{sha256}") == "wheel"


def test_a_build_that_fails_on_one_host_spares_the_jobs_of_other_hosts(sqlite_api):
    x86, _ = sqlite_api.device("a:chip0"), sqlite_api.device("b:chip0", model="Arm")
    jobs = [
        sqlite_api.submit("rsqrt", build=PINNED, devices=[model], **ONE_CELL)
        for model in ("Scripted1", "Arm")
    ]
    x86.report_build(x86.claim_build(), ok=False, log="no wheel for this platform")
    assert [sqlite_api.job(job)["conclusion"] for job in jobs] == ["failure", None]


def test_an_index_may_hold_no_password_since_anyone_can_read_a_job(sqlite_api):
    indexes = ["https://ci:hunter2@pypi.example/simple"]
    job = {"ops": ["add"], "build": {**PINNED, "indexes": indexes}}
    for response in (
        sqlite_api.call("PUT", "/projects/default", {"indexes": indexes}),
        sqlite_api.call("POST", "/jobs", job),
    ):
        assert "no user name or password" in response.text
        assert "hunter2" not in response.text
