"""A report costs the same in a job of any size, and still keeps the job's summary right."""

import httpx
from sqlalchemy import func, select

from opfarm_models.messages.workers import ShardReport
from opfarm_models.queries import summaries
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import KernelRegistry
from opfarm_workers.client import FarmClient
from tests.support.api import WORKER_TOKEN
from tests.support.costs import cost_of
from tests.support.scripted import ONE_CELL, cell_report, work_on_suite

SUITE = {
    "repository": "https://git.example/a",
    "suites": {"ut": {"files": ["ut/test_*.py"], "harness": "pytest"}},
}
REGISTRY = {"rsqrt": ["float16", "float32"], "梯度": ["int8"]}


def costs_of_reports(api, device, report):
    costs = []
    while device.heartbeat() and (lease := device.claim()):
        with cost_of(api.farm) as cost:
            report(lease)
        costs.append(cost)
    return costs


def assert_flat(early, late):
    assert late.statements == early.statements
    assert late.steps <= 1.1 * early.steps


def test_a_late_report_of_cases_costs_what_an_early_one_does(sqlite_api):
    device = sqlite_api.device()
    ops = ["abs", "cos", "sin", "tan", "exp", "log", "sqrt", "rsqrt", "tanh", "erf", "acos", "asin"]
    for commit in ("aaaaaaa", "bbbbbbb"):  # New cells, and then known ones.
        sqlite_api.submit(*ops, branch="main", commit=commit, **ONE_CELL)
        costs = costs_of_reports(sqlite_api, device, device.report)
        assert len(costs) == len(ops)
        assert_flat(costs[1], costs[-2])


def test_a_late_report_of_a_suite_costs_what_an_early_one_does(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.put("/projects/default", SUITE)
    files = {f"ut/test_{n}.py": {f"test_{k}": "pass" for k in range(10)} for n in range(12)}
    for commit in ("aaaaaaa", "bbbbbbb"):
        sqlite_api.submit(suite="ut", branch="main", commit=commit)
        costs = costs_of_reports(sqlite_api, device, lambda at: work_on_suite(device, at, files))
        assert_flat(costs[2], costs[-2])


def test_a_retests_report_does_not_read_the_jobs_other_results(sqlite_api):
    device, other = sqlite_api.device(), sqlite_api.device("host2:chip0")

    def fault(cell):
        return {"a": "fail"} if cell["op"] in ("rsqrt", "sqrt") else {}

    def cost_of_chip_check(*more_ops):
        sqlite_api.submit("rsqrt", "sqrt", *more_ops, branch="main", **ONE_CELL)
        device.work(fault)
        first, _ = costs_of_reports(sqlite_api, other, lambda lease: other.report(lease, fault))
        return first

    cost_of_chip_check()
    assert_flat(cost_of_chip_check(), cost_of_chip_check("a*"))


def test_a_report_of_many_cells_takes_no_more_statements_than_one_of_few(sqlite_api):
    device, counts = sqlite_api.device(), []
    for filters in (ONE_CELL, ONE_CELL, {}):
        sqlite_api.submit("rsqrt", "exp", seed=len(counts), project=f"p{len(counts)}", **filters)
        costs = costs_of_reports(sqlite_api, device, lambda at: device.report(at, {"a": "fail"}))
        counts.append(costs[0].statements)
    assert counts[2] == counts[1]


def assert_summary_is_right(api, job_id):
    with api.farm.reading() as session:
        assert session.get_one(Job, job_id).summary == summaries.recount(session, job_id)


def test_the_summary_follows_reports_retests_splits_and_losses(api):
    bad, good = api.device(starts_slowly=True), api.device("host2:chip0", starts_slowly=True)
    job_id = api.submit("rsqrt", "sqrt", "exp", "sum", "matmul", **ONE_CELL)
    seen = set()
    while lease := bad.claim() or good.claim():
        is_on_bad = api.devices()[bad.id]["job"] == job_id
        device, ops = bad if is_on_bad else good, {c["op"] for c in lease["work"]["cells"]}
        if "exp" in ops:
            device.hand_back(lease, "host_fault")
        else:
            device.report(lease, {"a": "fail"} if is_on_bad and "rsqrt" in ops else {})
        assert_summary_is_right(api, job_id)
        seen |= api.job(job_id)["counts"].keys()
    job = api.job(job_id)
    assert seen == {"pass", "fail", "error"}
    assert (job["counts"], job["shards_dropped"]) == ({"error": 1, "pass": 4}, 1)


def test_the_summary_follows_a_suite(api):
    device = api.device()
    api.put("/projects/default", SUITE)
    files = {"ut/test_a.py": {"one": "pass", "two": "fail"}, "ut/test_b.py": {"": "crash"}}
    job_id, shares = api.submit(suite="ut", commit="aaaaaaa"), []
    while lease := device.claim():
        work_on_suite(device, lease, files)
        assert_summary_is_right(api, job_id)
        shares.append(api.job(job_id)["progress"])
    assert shares == [1 / 5, 3 / 5, 1]


def test_a_job_that_an_older_release_planned_gets_its_weights(sqlite_api):
    device = sqlite_api.device()
    job_id = sqlite_api.submit("rsqrt", "exp", **ONE_CELL)
    with sqlite_api.farm.writing() as session:
        job = session.get_one(Job, job_id)
        job.summary = job.summary.model_copy(update={"weight": None})
    device.report(device.claim())
    assert_summary_is_right(sqlite_api, job_id)


def test_a_registry_of_kernels_is_sent_once_and_kept_once(api):
    bodies = []

    def forward(request):
        bodies.append(request.content)
        reply = api.http.post(request.url.path, content=request.content, headers=request.headers)
        return httpx.Response(reply.status_code, content=reply.content)

    client = FarmClient("http://127.0.0.1", WORKER_TOKEN)
    client._http._transport, client._http._mounts = httpx.MockTransport(forward), {}
    devices = [api.device(f"host1:chip{number}") for number in range(3)]
    for device in devices:
        job_id = api.submit("rsqrt", **ONE_CELL)
        lease = device.claim()
        cells = [cell_report(cell) for cell in lease["work"]["cells"]]
        report = ShardReport(token=lease["token"], versions={}, cells=cells, kernels=REGISTRY)
        client.report(lease["shard"], report)
        listed = {(each["kernel"], each["dtype"]) for each in api.items(f"/jobs/{job_id}/kernels")}
        assert listed == {("rsqrt", "float16"), ("rsqrt", "float32"), ("梯度", "int8")}
        assert api.job(job_id)["counts"] == {"pass": 1}
    assert [b"int8" in body for body in bodies] == [False, True, False, False]
    with api.farm.reading() as session:
        assert session.scalar(select(func.count()).select_from(KernelRegistry)) == 1
