from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.scripted import ONE_CELL, scripted_farm


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    """Shared by tests that must store nothing."""
    with scripted_farm(tmp_path_factory.mktemp("farm"), max_job_cells=500) as api:
        api.device()
        yield api


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"ops": ["rsqr"]}, "ops", "rsqrt"),
        ({"ops": ["nothing*"]}, "ops", "no op matches"),
        ({"ops": []}, "ops", "at least 1"),
        ({"ops": ["add"] * 1001}, "ops", "at most 1000"),
        ({"ops": ["*"]}, "ops", "the limit is 500"),
        ({"dtypes": ["float17"]}, "dtypes.0", "use one of bool"),
        ({"dtypes": ["bool"], "checks": ["gradient"]}, "ops", "no cell"),
        ({"dtype": ["float32"]}, "dtype", "no such field"),
        ({"devices": ["npu"]}, "devices", "there is Scripted1"),
        ({"runtimes": ["torch"]}, "runtimes", "there is paddle"),
        ({"modes": ["eager", "cinn"]}, "modes", "'cinn', which needs a Paddle 3 that was built"),
        ({"level": "deep"}, "level", "smoke"),
        ({"seed": -1}, "seed", "0"),
        ({"fail_on": ["error"]}, "fail_on", "never counted"),
        ({"require": ["rsqr:fp16"]}, "require", "rsqrt"),
        ({"branch": "a\0b"}, "branch", "one line"),
        ({"commit": "HEAD"}, "commit", "hex digits"),
        ({"baseline": 99}, "baseline", "no job 99"),
        ({"build": {}}, "build", "name requirements"),
        ({"build": {"requirements": ["-e ."]}}, "build.requirements.0", "not a requirement"),
        ({"build": {"commit": "abcdef1"}}, "build.commit", "no build_command"),
        ({"build": {"requirements": ["a"], "indexes": ["http://x"]}}, "build.indexes", "admin"),
    ],
)
def test_a_bad_job_is_refused_by_field_and_cause(untouched, fields, field, cause):
    response = untouched.call("POST", "/jobs", {"ops": ["rsqrt"], **fields})
    assert response.status_code == 422
    (error,) = response.json()["errors"]
    assert error["field"] == field
    assert cause in error["message"]
    assert untouched.items("/jobs") == []


@pytest.mark.parametrize(
    ("body", "content_type", "status", "cause"),
    [
        (b'{"ops": [', "application/json", 422, "not JSON"),
        (b'{"ops": ["add"]}', "application/x-www-form-urlencoded", 422, "Content-Type"),
        (b'{"ops": ["\\ud800"]}', "application/json", 422, "ops.0"),
        (b"[" * 100_000, "application/json", 400, "parsing the body"),
        (b" " * (2**20 + 1), "application/json", 413, "1,048,576 bytes"),
        (iter([b" " * 2**20, b" "]), "application/json", 413, "1,048,576 bytes"),
    ],
    ids=["cut short", "as a form", "half a character", "nested", "too big", "too big in chunks"],
)
def test_a_bad_body_is_refused_with_the_cause(untouched, body, content_type, status, cause):
    headers = {**bearer(ADMIN_TOKEN), "Content-Type": content_type}
    response = untouched.http.post("/api/v1/jobs", content=body, headers=headers)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_names_work_as_people_type_them(sqlite_api):
    job = sqlite_api.device().run(
        ops=[" Elementwise_Add ", "add"],
        dtypes=["FP16", "half", " Float16 "],
        modes=["Eager"],
        devices=["SCRIPTED1"],
        runtimes=None,
        branch="功能/新算子",
    )
    (result,) = sqlite_api.results(job["id"])
    assert (result["op"], result["dtype"], result["branch"]) == ("add", "float16", "功能/新算子")


def test_a_repeated_idempotency_key_returns_the_same_job(api):
    api.device()

    def submit(op):
        body = {"ops": [op], **ONE_CELL}
        return api.call("POST", "/jobs", body, headers={"Idempotency-Key": "build 7"})

    with ThreadPoolExecutor(4) as pool:
        assert len({response.json()["id"] for response in pool.map(submit, ["add"] * 4)}) == 1
    assert submit("rsqrt").status_code == 409
    assert len(api.items("/jobs")) == 1


def test_a_job_that_asks_to_wait_says_why_and_runs_when_a_device_comes(api):
    assert "no device has registered" in api.call("POST", "/jobs", {"ops": ["add"]}).text
    job = api.submit("add", devices=["Scripted2"], wait=True, **ONE_CELL)
    api.device("a:chip0")
    api.sweep()
    assert "no device for this job has 'Scripted2'" in api.job(job)["reason"]

    wanted = api.device("b:chip0", model="Scripted2")
    api.sweep()
    wanted.work()
    assert api.job(job)["conclusion"] == "success"


def test_a_rerun_has_only_the_cells_that_went_wrong(api):
    device = api.device()
    outcomes = {"float32": {"a": "fail"}, "float16": dict.fromkeys("abc", "unsupported")}
    job = device.run(lambda cell: outcomes.get(cell["dtype"]), dtypes=["fp16", "fp32", "fp64"])

    rerun = api.post(f"/jobs/{job['id']}/rerun")
    assert api.call("POST", f"/jobs/{rerun['id']}/rerun").status_code == 409
    device.work()
    assert [result["dtype"] for result in api.results(rerun["id"])] == ["float32"]
    assert "no failing cell" in api.call("POST", f"/jobs/{rerun['id']}/rerun").text


def test_a_token_may_submit_only_so_many_jobs_a_minute(tmp_path):
    with scripted_farm(tmp_path, max_jobs_per_minute=2) as api:
        replies = [api.call("POST", "/jobs", {"ops": ["add"], "wait": True}) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [201, 201, 429]
    assert "Retry-After" in replies[-1].headers


def test_a_database_that_is_down_gives_a_503_and_then_recovers(tmp_path, postgres):
    with scripted_farm(tmp_path, postgres.new_database()) as api:
        postgres.stop()
        try:
            assert api.http.get("/healthz").status_code == 503
            refusal = api.call("POST", "/jobs", {"ops": ["add"], "wait": True})
        finally:
            postgres.start()
        assert (refusal.status_code, refusal.json()["detail"][:12]) == (503, "the database")
        assert api.items("/jobs") == []


def test_a_farm_for_one_command_refuses_what_only_an_absent_device_could_run(sqlite_api):
    sqlite_api.device()
    gone = sqlite_api.device("host1:chip1", environment="old")
    gone.post("/goodbye", {"device": gone.id})
    sqlite_api.farm.temporary = True
    for fields, cause in [
        ({"environments": ["old"]}, "online has paddle in the environment old"),
        ({"devices": ["npu"], "wait": True}, "would be waiting for a device"),
    ]:
        assert cause in sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], **fields}).text
    assert sqlite_api.submit("rsqrt", wait=True) == 1


def test_a_named_op_that_has_no_cell_is_noted(sqlite_api):
    sqlite_api.device()
    job = sqlite_api.submit("rsqrt", "logical_not", "bitwise_*", checks=["gradient"])
    [note] = sqlite_api.job(job)["notes"]
    assert note.startswith("not run")
    assert note.endswith(": logical_not")


def test_a_lease_says_that_its_shard_was_handed_back(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.submit("rsqrt", dtypes=["float32"])
    first = device.claim()
    device.hand_back(first, "device_fault")
    assert (first["is_retry"], device.claim()["is_retry"]) == (False, True)
