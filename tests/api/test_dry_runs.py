"""What a job would run, where, why and for how long."""

import pytest
from sqlalchemy import func, select

from opfarm_models.tables.base import Base, now
from opfarm_models.tables.devices import Device
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType
from tests.support.scripted import ONE_CELL, work_on_suite

CASE = "rsqrt:float32(x=positive[3,448])"
COMMIT = "a" * 40
NOT_UPLOADED = {"name": "new.so", "sha256": "0" * 64}


def dry_run(api, *ops, **fields):
    return api.post("/jobs/dry-run", {"ops": list(ops), **fields})


def rows(api):
    with api.farm.reading() as session:
        tables = Base.metadata.tables.items()
        return {name: session.scalar(select(func.count()).select_from(t)) for name, t in tables}


def test_it_stores_nothing_and_wakes_nobody(api):
    device = api.device()
    device.run(branch="main")
    before = rows(api)
    while not api.farm.wake_ups.empty():
        api.farm.wake_ups.get()
    build = {"wheels": [NOT_UPLOADED]}
    plan = dry_run(api, "rsqrt", **ONE_CELL, build=build, baseline="main", branch="new")
    dry_run(api, cases=[CASE], project="unheard-of")
    assert any("build is new" in note for note in plan["notes"])
    assert any("compared with the branch main" in note for note in plan["notes"])
    assert (rows(api), api.farm.wake_ups.empty(), device.claim()) == (before, True, None)
    assert api.call("POST", "/jobs", {"ops": ["rsqrt"], "build": build}).status_code == 422


def test_it_says_what_would_run_where_and_why(sqlite_api):
    sqlite_api.post("/projects/default/cases", {"cases": [CASE]})
    sqlite_api.device()
    sqlite_api.device("host1:chip1")
    sqlite_api.device("host2:chip0", model="Other", runtime="torch")
    ops = ("elementwise_add", "rsqr?", "bitwise_not")
    plan = dry_run(sqlite_api, *ops, **ONE_CELL, devices=["Scripted1"])

    def listed(op):
        cell = CellSpec(op, "", DType.FLOAT32, "eager", Check.FORWARD)
        target = Target("paddle", "eager", "1.0", "scripted")
        return len(cases_of(load_catalog().ops[op], cell, target))

    assert [(op["op"], op["cells"], op["cases"], op["why"]) for op in plan["ops"]] == [
        ("add", 1, listed("add"), ["named as elementwise_add"]),
        ("rsqrt", 1, listed("rsqrt") + 1, ["matches rsqr?", "1 kept case"]),
    ]
    [place] = plan["places"]
    assert (place["device_model"], place["environment"]) == ("Scripted1", "default")
    assert (place["devices"], plan["is_counted"]) == (["host1:chip0", "host1:chip1"], True)
    elsewhere, op = plan["left_out"]
    assert ("torch on Other" in elsewhere, op.endswith(": bitwise_not")) == (True, True)


def test_a_runtime_that_only_an_offline_device_has_is_not_blamed_on_the_filters(sqlite_api):
    gone = sqlite_api.device("host1:chip1", runtime="torch")
    sqlite_api.device()
    with sqlite_api.farm.writing() as session:
        session.get_one(Device, gone.id).online_until = now()
    left_out = dry_run(sqlite_api, "rsqrt", **ONE_CELL)["left_out"]
    assert left_out == ["torch on Scripted1 (default): each device that has it is offline"]


def test_a_timing_promises_no_retests(sqlite_api):
    sqlite_api.device().run(branch="main")
    notes = dry_run(sqlite_api, "rsqrt", timing={}, baseline="main")["notes"]
    assert "it is compared with the branch main; its build is timed too" in notes


def test_a_named_case_that_would_not_run_is_named(sqlite_api):
    sqlite_api.device()
    view = "rsqrt:float32(x=positive[3].offset(1))"
    plan = dry_run(sqlite_api, cases=[CASE, view], modes=["static"])
    assert [(op["cases"], op["why"]) for op in plan["ops"]] == [(1, ["2 named cases"])]
    assert plan["left_out"][-1].endswith(view)


def test_the_time_is_that_of_history_or_is_not_told(api):
    device = api.device()
    assert dry_run(api, cases=[CASE], modes=["eager"])["seconds"] is None
    device.run(report={"seconds": 30})
    device.run(report={"seconds": 6}, pull_request=1)  # Each has three cases.
    assert dry_run(api, cases=[CASE], modes=["eager"])["seconds"] == 2
    assert dry_run(api, cases=[CASE])["seconds"] is None  # Nothing has run in `static`.


def test_a_large_plan_has_typical_counts_and_says_so(sqlite_api):
    sqlite_api.device()
    plan = dry_run(sqlite_api, "*", modes=["eager"], dtypes=["float32"])
    assert (plan["is_counted"], len(plan["ops"]) > 300) == (False, True)


@pytest.mark.parametrize(
    "body",
    [
        {"ops": ["rsqr"]},
        {"ops": ["rsqrt"], "devices": ["npu"]},
        {"ops": ["rsqrt"], "dtypes": ["bool"]},
        {"ops": ["rsqrt"], "baseline": 99},
        {"ops": ["rsqrt"], "branch": "main"},
        {"ops": ["rsqrt"], "callback": "https://ci.example/done"},
        {"cases": ["rsqrt:float32(x=postive[3])"]},
        {"suite": "unit"},
        {"opps": []},
    ],
    ids=str,
)
def test_it_refuses_what_a_submission_would(sqlite_api, body):
    sqlite_api.device()
    token = sqlite_api.new_token()
    real, dry = (sqlite_api.call("POST", p, body, token=token) for p in ("/jobs", "/jobs/dry-run"))
    assert real.is_client_error
    assert (dry.status_code, dry.json()) == (real.status_code, real.json())


def test_a_suite_has_the_files_and_the_times_of_its_history(sqlite_api):
    device = sqlite_api.device()
    suites = {"unit": {"files": ["test_*.py"], "harness": "pytest"}}
    sqlite_api.put("/projects/default", {"repository": "https://git.example/k", "suites": suites})
    [place] = dry_run(sqlite_api, suite="unit", commit=COMMIT)["places"]
    assert (place["files"], place["seconds"]) == ([], None)

    sqlite_api.submit(suite="unit", commit=COMMIT)
    files = {"test_a.py": {"one": "pass"}, "test_b.py": {"one": "pass"}}
    while lease := device.claim():
        work_on_suite(device, lease, files, seconds={"test_a.py": 7})
    [place] = dry_run(sqlite_api, suite="unit", commit=COMMIT, files=["*_a.py"])["places"]
    assert (place["files"], place["seconds"]) == (["test_a.py"], 7)


def test_a_jobs_own_ops_are_named_beside_the_catalogs(sqlite_api):
    sqlite_api.device()
    own = {"ops_files": [NOT_UPLOADED | {"name": "ops.py"}]}
    rsqrt, mine = dry_run(sqlite_api, "rsqrt", "mine", **ONE_CELL, **own)["ops"]
    assert (rsqrt["cells"], mine["op"], "own" in mine["why"][0]) == (1, "mine", True)


def test_a_rerun_can_be_tried_too(sqlite_api):
    job = sqlite_api.device().run({CASE: "fail"}, report={"cases": ["a", CASE]})["id"]
    body = {"failed_cases": True, "build": {"wheels": [NOT_UPLOADED]}}
    [op] = sqlite_api.post(f"/jobs/{job}/rerun/dry-run", body)["ops"]
    assert (op["cases"], op["why"]) == (1, [f"1 id failed in job {job}"])
    assert len(sqlite_api.items("/jobs")) == 1


def test_a_job_that_would_wait_says_so(sqlite_api):
    plan = dry_run(sqlite_api, "rsqrt", wait=True)
    assert (plan["places"], "waiting for a device" in plan["notes"][0]) == ([], True)
