"""Ending a job holds the write lock, so it reads in bulk, and reads whole only what it must."""

from opfarm_models.messages.patterns import CellPattern
from tests.support.costs import cost_of
from tests.support.scripted import work_on_suite

SUITE = {
    "repository": "https://git.example/a",
    "suites": {"ut": {"files": ["ut/test_*.py"], "harness": "pytest"}},
}
MAIN = {"branch": "main", "commit": "aaaaaaa"}
PULL_REQUEST = {"branch": "topic", "commit": "bbbbbbb", "pull_request": 1, "baseline": "main"}


def run(api, device, report, *ops, **spec):
    """The job, and the cost of its last report."""
    job_id = api.submit(*ops, **spec)
    while device.heartbeat() and (lease := device.claim()):
        with cost_of(api.farm) as cost:
            report(lease)
    return api.job(job_id), cost


def test_known_failures_add_no_statement_and_are_not_tried_on_each_cell(sqlite_api, monkeypatch):
    device, ops = sqlite_api.device(), ["rsqrt", "exp"]

    def report(lease):
        cases = ["a", *map(str, lease["work"]["cells"][:1])]
        device.report(lease, {"a": "fail"}, cases=cases)

    run(sqlite_api, device, report, *ops, **MAIN)
    _, without = run(sqlite_api, device, report, *ops, **PULL_REQUEST)
    for pattern in ("rsqrt:fp16", "rsqrt:fp32", "op=rs*", "op=exp,check=forward", "op=e?p"):
        sqlite_api.post("/known-failures", {"pattern": pattern, "reason": "known"})
    monkeypatch.delattr(CellPattern, "matches")
    job, cost = run(sqlite_api, device, report, *ops, **PULL_REQUEST)
    assert all(result["known_failure"] for result in sqlite_api.results(job["id"]))
    assert cost.statements <= without.statements + 1
    assert cost.statements < job["counts"]["fail"] + 20


def test_more_failing_cells_take_no_more_statements(sqlite_api):
    device, counts = sqlite_api.device(), []

    def report(lease):
        device.report(lease, {"a": "fail"}, cases=["a", lease["work"]["cells"][0]["op"]])

    for ops in (["rsqrt"], ["rsqrt", "exp", "log", "sin"]):
        run(sqlite_api, device, report, *ops, project=f"p{len(ops)}", **MAIN)
        job, cost = run(sqlite_api, device, report, *ops, project=f"p{len(ops)}", **PULL_REQUEST)
        assert job["changes"] == {"still": job["counts"]["fail"]}
        counts.append(cost.statements)
    assert counts[1] <= counts[0] + 1  # The first is also its job's first report.


def ending_of_suite(api, device, project, others, passing):
    def run_files(changes, spec):
        tests = {f"test_{number}": "pass" for number in range(passing)}
        files = {
            "ut/test_a.py": tests,
            "ut/test_b.py": others | changes,
            "ut/test_c.py": {"c": "pass"},
        }
        seconds = {"ut/test_c.py": 0.001}  # So it is the last to run.

        def report(lease):
            work_on_suite(device, lease, files, seconds)

        return run(api, device, report, suite="ut", project=project, **spec)

    api.put(f"/projects/{project}", SUITE)
    run_files({"breaks": "pass", "mended": "fail"}, MAIN)
    return run_files({"breaks": "fail", "mended": "pass"}, PULL_REQUEST)


def test_a_suites_tests_that_pass_on_both_sides_are_counted_and_not_read_whole(sqlite_api):
    device = sqlite_api.device()
    # Both are large enough to ask for an overview, which takes one statement.
    _, few = ending_of_suite(sqlite_api, device, "few", {"old": "fail"}, passing=200)
    job, many = ending_of_suite(sqlite_api, device, "many", {"old": "fail"}, passing=400)
    assert (many.statements, many.objects) == (few.statements, few.objects)
    assert job["changes"] == {"new": 1, "fixed": 1, "still": 1}
    assert job["comparison"]["unchanged"] == 402


def test_a_suites_skipped_and_failing_tests_take_no_statements_of_their_own(sqlite_api):
    device, counts = sqlite_api.device(), []
    for size in (1, 30):
        others = {f"{v}_{n}": v for v in ("fail", "unsupported") for n in range(size)}
        counts.append(ending_of_suite(sqlite_api, device, f"p{size}", others, 1)[1].statements)
    assert counts[0] == counts[1]


def test_a_test_that_was_not_read_whole_meets_requirements_and_known_failures(sqlite_api):
    device, files = sqlite_api.device(), {"ut/test_a.py": {"test_a": "pass"}}
    sqlite_api.put("/projects/default", SUITE)
    entry = sqlite_api.post("/known-failures", {"pattern": "test=test_a", "reason": "known"})
    for spec in (MAIN, PULL_REQUEST):
        job, _ = run(
            sqlite_api,
            device,
            lambda lease: work_on_suite(device, lease, files),
            suite="ut",
            require=["test=ut"],
            **spec,
        )
        assert job["conclusion"] == "success"
        assert job["notes"] == [f"known failure {entry['id']} (test=test_a) passes now"]
