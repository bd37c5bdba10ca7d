import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from opfarm_api.jobs.imports import spool
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.scripted import scripted_farm

SAMPLES = Path(__file__).parents[2] / "models" / "junit"
PYTEST = (SAMPLES / "pytest.xml").read_text("utf-8")


def send(api, content, token=ADMIN_TOKEN, **query):
    query = {"runtime": "paddle", "device": "NPU", **query}
    return api.http.post("/api/v1/imports", content=content, params=query, headers=bearer(token))


def suite_of(*tests):
    return f"<testsuite>{''.join(tests)}</testsuite>"


def test_tests_join_the_history_under_their_op_and_dtype(api):
    place = {"model": "Ascend910B3", "branch": "main", "commit": "abc1234"}
    job = send(api, PYTEST, **place, ran_at="2025-03-01T08:00:00+08:00").json()
    assert (job["source"], job["state"], job["conclusion"]) == ("import", "done", "failure")
    assert job["counts"] == {"fail": 4, "pass": 4, "unsupported": 2}

    [result] = api.items("/history", op="elementwise_add", dtype="bf16", check="gradient")
    assert result["variant"].endswith("TestBF16ElementwiseAddOp::test_check_grad")
    assert (result["device"]["kind"], result["device"]["model"]) == ("npu", "Ascend910B3")
    assert (result["commit"], result["ran_at"]) == ("abc1234", "2025-03-01T00:00:00Z")
    assert "self.fail(" in api.get(f"/failures/{result['failures'][0]['id']}")["output"]
    assert len(api.items("/matrix", op="rsqrt", dtype="float64", source="import")) == 1
    for page in (f"/jobs/{job['id']}", f"/failures/{result['failures'][0]['id']}"):
        assert "imported" in api.http.get(page).text
    assert api.call("POST", f"/jobs/{job['id']}/rerun").status_code == 409


def test_importing_a_run_again_changes_nothing_even_at_the_same_moment(api):
    copies = [PYTEST, PYTEST.replace("\n", "\r\n").encode("utf-16"), PYTEST]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda content: send(api, content), copies))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 201]
    assert (len(api.items("/jobs")), len(api.items("/history"))) == (1, 10)
    assert send(api, PYTEST, commit="abc1234").status_code == 201


def test_an_older_run_does_not_replace_a_newer_one_in_the_matrix(sqlite_api):
    send(sqlite_api, suite_of("<testcase name='a'/>"), ran_at="2025-02-01T00:00:00Z")
    failed = suite_of("<testcase name='a'><failure/></testcase>")
    assert send(sqlite_api, failed, ran_at="2025-01-01T00:00:00Z").is_success
    assert [entry["verdict"] for entry in sqlite_api.items("/matrix")] == ["pass"]
    assert "ran_at" in send(sqlite_api, failed, ran_at="2999-01-01T00:00:00Z").json()["detail"]


def test_long_and_repeated_names_are_kept_and_a_failure_outweighs_a_pass(api, monkeypatch):
    monkeypatch.setattr(spool, "_BATCH", 2)
    draw = random.Random(0)
    long = "".join(chr(draw.randrange(0x20000, 0x2A000)) for _ in range(2000))
    names = ["a", f"{long}1", f"{long}2"]
    tests = ["<testcase name='a'><error/></testcase>", *(f"<testcase name='{n}'/>" for n in names)]
    assert send(api, suite_of(*tests)).json()["counts"] == {"fail": 1, "pass": 2}


def test_a_file_that_is_refused_leaves_nothing(tmp_path):
    with scripted_farm(tmp_path, max_import_bytes=10_000, max_job_cells=20) as api:
        for content, status, complaint in [
            (PYTEST + "<", 422, "broken XML"),
            (suite_of("<testcase/>"), 422, "cut short before any test ended"),
            (suite_of(), 422, "no test ran"),
            (suite_of(*["<testcase name='a'/>"] * 21), 413, "20 tests"),
            (PYTEST + " " * 10_000, 413, "10,000 bytes"),
            (iter([b" " * 6000] * 2), 413, "10,000 bytes"),
        ]:
            reply = send(api, content)
            assert (reply.status_code, complaint in reply.text) == (status, True), reply.text
        assert api.items("/jobs") == api.items("/history") == []
        assert not list(tmp_path.glob("*import-*"))


def test_writing_a_branch_needs_the_right(sqlite_api):
    plain = sqlite_api.new_token()
    assert send(sqlite_api, PYTEST, plain, branch="main").status_code == 403
    assert send(sqlite_api, PYTEST, plain, branch="main", pull_request=1).status_code == 201
    assert sqlite_api.items("/matrix") == []


def test_a_disable_list_excuses_its_tests_on_its_device_and_is_added_once(sqlite_api):
    names = [f"test_{op}_op_npu" for op in ("cast", "matmulv2", "conv2d", "max", "max")]
    listed = {"tests": [{"name": name} for name in names], "device": "*910B*", "reason": "old"}
    assert len(sqlite_api.post("/known-failures/import", listed)) == 4
    assert sqlite_api.post("/known-failures/import", listed) == []

    ctest = (SAMPLES / "ctest-4.5.xml").read_bytes()
    assert send(sqlite_api, ctest, model="Ascend910B3").json()["blocking"] == 0
    assert send(sqlite_api, ctest, model="Ascend910A").json()["blocking"] == 4
