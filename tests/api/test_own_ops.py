"""How the server plans and gates a job's own ops, which it knows only in outline."""

import pytest

from tests.support.own_ops import report_ops
from tests.support.scripted import ONE_CELL

OLD, NEW = "a" * 40, "b" * 40
FAILS = {"a": "fail"}


@pytest.fixture
def device(api):
    api.put("/projects/default", {"repository": "https://git.example/a.git", "ops": ".\\tests/ops"})
    return api.device()


def listed(api, device, names, ops=("own:*",), digest="1", **spec):
    """A job whose own ops have been listed."""
    job = api.submit(*ops, **(ONE_CELL | {"commit": NEW} | spec))
    report_ops(device, device.claim(), names, digest)
    return job


def run(api, device, names, verdicts=None, **spec):
    job = listed(api, device, names, **spec)
    device.work(verdicts)
    return api.job(job)


def test_only_the_shards_of_own_ops_are_told_where_those_are(api, device):
    job = listed(api, device, ["rope"], ops=["rope", "rsqrt"])
    sources = {}
    while lease := device.claim():
        sources[lease["work"]["cells"][0]["op"]] = lease["work"]["source"]
        device.report(lease)
    assert sources["rsqrt"] is None
    assert (sources["rope"]["checkout"]["commit"], sources["rope"]["path"]) == (NEW, "tests/ops")
    assert api.job(job)["conclusion"] == "success"


def test_a_job_of_built_in_ops_runs_none_of_the_projects_code(api, device):
    token = api.new_token()
    api.post("/jobs", {"ops": ["rsqrt"], "commit": NEW}, token=token)
    assert device.claim()["work"]["kind"] == "cases"
    refused = api.call("POST", "/jobs", {"ops": ["rs*"], "commit": NEW}, token=token)
    assert refused.status_code == 403


def test_own_ops_need_a_worker_that_allows_builds(sqlite_api):
    sqlite_api.device(allows_builds=False)
    file = {**sqlite_api.upload(b"OPS = []"), "name": "我的 ops.py"}
    response = sqlite_api.call("POST", "/jobs", {"ops_files": [file]})
    assert (response.status_code, "--allow-builds" in response.text) == (422, True)


@pytest.mark.parametrize("name", ["../ops.py", "a:b.py", "ops.txt"])
def test_a_file_of_ops_has_a_plain_name(sqlite_api, name):
    sqlite_api.device()
    file = {**sqlite_api.upload(b"OPS = []"), "name": name}
    assert sqlite_api.call("POST", "/jobs", {"ops_files": [file]}).status_code == 422


@pytest.mark.parametrize("path", ["/etc", "../ops", "a/../../b", "."])
def test_the_declarations_lie_inside_the_repository(sqlite_api, path):
    settings = {"repository": "https://git.example/a.git", "ops": path}
    assert sqlite_api.call("PUT", "/projects/default", settings).status_code == 422


@pytest.mark.parametrize("name", ["fused_rop", "own:fused_rop"])
def test_a_misspelt_op_ends_the_job_once_the_names_are_known(api, device, name):
    job = api.job(listed(api, device, ["fused_rope"], ops=["rsqrt", name]))
    assert job["conclusion"] == "error"
    assert "did you mean fused_rope" in job["reason"]


def test_a_broken_declaration_fails_its_job_and_no_other(api, device):
    broken = api.submit("own:*", commit=NEW, priority=1)
    other = api.submit("rsqrt", **ONE_CELL)
    device.hand_back(device.claim(), "job_fault", "tests/ops/a.py, line 3: NameError")
    device.work()
    assert [api.job(each)["conclusion"] for each in (broken, other)] == ["failure", "success"]
    assert api.job(broken)["reason"] == "tests/ops/a.py, line 3: NameError"


def test_a_failure_of_an_op_that_the_commit_brings_is_new(api, device):
    run(api, device, ["old"], branch="main", commit=OLD)
    job = listed(api, device, ["old", "rope"], baseline="main", pull_request=1, digest="2")
    device.work(lambda cell: FAILS if cell["op"] == "rope" else {})
    assert (api.job(job)["conclusion"], api.job(job)["changes"]) == ("failure", {"new": 1})


def test_an_old_failure_of_an_own_op_does_not_block(api, device):
    run(api, device, ["rope"], FAILS, branch="main", commit=OLD)
    job = run(api, device, ["rope"], FAILS, baseline="main", pull_request=1, digest="2")
    assert (job["conclusion"], job["changes"]) == ("success", {"still": 1})


def test_a_control_has_the_baselines_declarations(api, device):
    run(api, device, ["rope"], branch="main", commit=OLD)
    listed(api, device, ["rope"], baseline="main", pull_request=1, digest="2")
    device.report(device.claim(), FAILS)
    commits = set()
    while lease := device.claim():
        commits.add(lease["work"]["source"]["checkout"]["commit"])
        device.report(lease, FAILS)
    assert commits == {OLD, NEW}


@pytest.mark.parametrize(("level", "left"), [("thorough", ["old"]), ("standard", [])])
def test_a_declaration_that_is_deleted_is_lost_coverage(api, device, level, left):
    run(api, device, [*left, "rope"], branch="main", commit=OLD, level=level)
    job = run(api, device, left, baseline="main", pull_request=1, digest="2")
    [lost] = api.results(job["id"], op="rope")
    assert (job["conclusion"], lost["change"], lost["reason"][:7]) == ("failure", "new", "removed")


def test_a_job_without_own_ops_has_not_lost_them(api, device):
    run(api, device, ["rsqrt2"], ops=["rsqrt*"], branch="main", commit=OLD)
    assert device.run(ops=["rsqrt*"], baseline="main")["conclusion"] == "success"


def test_own_ops_are_not_passed_over_in_silence(api, device):
    without_commit = api.call("POST", "/jobs", {"ops": ["rsqrt", "own:*"]})
    assert without_commit.status_code == 422
    assert "own:x*" in run(api, device, ["rope"], ops=["rsqrt", "own:x*"])["notes"][0]
    assert run(api, device, ["rope"], ops=["own:x*"])["conclusion"] == "error"


def test_a_rerun_with_nothing_to_run_ends(api, device):
    run(api, device, ["old", "rope"], branch="main", commit=OLD)
    lost = run(api, device, ["old"], baseline="main", pull_request=1)
    rerun = api.post(f"/jobs/{lost['id']}/rerun")["id"]
    report_ops(device, device.claim(), ["old"])
    assert api.job(rerun)["conclusion"] == "error"
