from tests.support.scripted import ONE_CELL


def verdicts(items):
    return [item["verdict"] for item in items]


def test_history_is_newest_first_by_op_dtype_and_device(api):
    first, other = api.device("a:chip0"), api.device("b:chip0", kind="other", model="Other1")
    first.run(ops=["add"], devices=["scripted"])
    first.run({"a": "fail"}, ops=["add", "rsqrt"], devices=["scripted"])
    other.run({"a": "crash"}, ops=["add"], devices=["other"])

    assert verdicts(api.items("/history", op="elementwise_add")) == ["crash", "fail", "pass"]
    for device in ("scripted", "SCRIPTED1", "a:chip0"):
        found = api.items("/history", op="add", dtype="FP32", device=device)
        assert verdicts(found) == ["fail", "pass"]
    assert len(api.items("/history", op="", dtype="", device="")) == 4
    assert api.items("/history", dtype="half") == []
    assert "rsqrt" in api.call("GET", "/history", op="rsqr").json()["detail"]


def test_new_results_do_not_shift_the_pages_of_a_list(api):
    device = api.device()
    device.run(ops=["add", "rsqrt", "divide"], dtypes=["fp32", "fp64"])
    everything = [result["id"] for result in api.items("/history")]
    page = api.get("/history", limit=3)
    device.run()
    rest = api.items(page["next"])
    assert [result["id"] for result in page["items"] + rest] == everything
    assert [job["id"] for job in api.items("/jobs", limit=1)] == [2, 1]
    assert api.call("GET", "/history", cursor="nonsense").status_code == 422


def test_the_matrix_has_each_cells_latest_verdict_and_no_pull_request(api):
    device = api.device()
    device.run({"a": "fail"}, ops=["add", "rsqrt"])
    device.run(ops=["add"], branch="main")
    device.run({"a": "crash"}, ops=["add"], branch="main", pull_request=1)
    device.run({"a": "timeout"}, ops=["add"], branch="topic")
    device.run({"a": "fallback"}, ops=["add"], project="other")

    def matrix(**query):
        return {entry["op"]: entry["verdict"] for entry in api.items("/matrix", limit=1, **query)}

    assert matrix() == {"add": "pass", "rsqrt": "fail"}
    assert matrix(case_class="ordinary") == {"rsqrt": "fail"}
    assert matrix(branch="topic") == {"add": "timeout"}
    assert matrix(project="other") == {"add": "fallback"}


def test_a_failing_cell_has_its_last_good_and_first_bad_result(api):
    device = api.device()
    device.run(branch="main", commit="aaaaaaa")
    good = device.run(branch="main", commit="bbbbbbb")
    cell = f"/cells/{api.results(good['id'])[0]['cell']}"
    assert api.get(cell)["first_bad"] is None

    device.run({"a": "error"}, branch="main", commit="ccccccc")
    device.versions = {"paddle": "2.0"}
    bad = device.run({"a": "fail"}, branch="main", commit="ddddddd")
    device.run({"a": "fail"}, branch="main", commit="eeeeeee")

    story = api.get(cell)
    assert (story["last_good"]["job"], story["first_bad"]["job"]) == (good["id"], bad["id"])
    assert story["changed"] == {"commit": ["bbbbbbb", "ddddddd"], "paddle": ["1.0", "2.0"]}


def test_a_result_tells_which_cases_ran_and_a_failure_has_its_script(api):
    (result,) = api.results(api.device().run({"b": "fail"})["id"])
    cases = api.items(f"/results/{result['id']}/cases")
    assert {case["id"]: case["verdict"] for case in cases} == {
        "a": "pass",
        "b": "fail",
        "c": "pass",
    }
    assert result["counts"] == {"pass": 2, "fail": 1}
    assert api.get(f"/failures/{result['failures'][0]['id']}/script") == "raise SystemExit('b')"
    assert api.call("GET", "/failures/99").json()["detail"] == "there is no failure 99"


def test_a_dtype_that_one_mode_refuses_is_a_gap(sqlite_api):
    refused = dict.fromkeys("abc", "unsupported")
    job = sqlite_api.device().run(
        lambda cell: refused if (cell["mode"], cell["dtype"]) == ("eager", "bfloat16") else {},
        modes=[],
        dtypes=["bf16", "fp32"],
    )
    (gap,) = sqlite_api.items(f"/jobs/{job['id']}/gaps")
    assert (gap["dtype"], gap["runs_in"], gap["refused_in"]) == ("bfloat16", ["static"], ["eager"])


def test_a_kernel_is_covered_only_where_it_ran(sqlite_api):
    kernels = ["rsqrt", "rsqrt_grad", "lowered_to"]
    sqlite_api.device(kernels=kernels).run(report={"kernels": ["rsqrt", "lowered_to"]})
    sqlite_api.device("host2:chip0", model="Other", kernels=kernels)
    uncovered = {each["device_model"]: each["uncovered"] for each in sqlite_api.items("/kernels")}
    assert uncovered == {"Scripted1": ["rsqrt_grad"], "Other": sorted(kernels)}


def test_metrics_show_the_queue_the_devices_and_the_verdicts(api):
    device = api.device()
    device.run({"a": "fail"})
    api.submit("add", "divide", **ONE_CELL)
    device.claim()
    lines = api.http.get("/metrics").text.splitlines()
    metrics = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert metrics['opfarm_queue_depth{model="Scripted1"}'] == "1.0"
    assert float(metrics['opfarm_queue_wait_seconds{model="Scripted1"}']) > 0
    assert metrics['opfarm_device_busy{device="host1:chip0",model="Scripted1"}'] == "1.0"
    failing = 'opfarm_cells{branch="",model="Scripted1",project="default",verdict="fail"}'
    assert metrics[failing] == "1.0"
