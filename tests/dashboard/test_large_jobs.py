"""A large job's pages are small, are added up once, and still lead to everything."""

import re
from html import unescape

import pytest
from sqlalchemy import delete, event

from opfarm_api.admin import retention
from opfarm_api.jobs import overviews
from opfarm_models.queries import overviews as stored
from opfarm_models.tables.overviews import OverviewPart, OverviewRequest
from opfarm_ops.catalog import load_catalog
from tests.api.suites import test_labels as suite
from tests.api.suites.test_imports import PYTEST, send
from tests.api.suites.test_suite_jobs import Project
from tests.api.test_retention import age_everything
from tests.support.scripted import ONE_CELL

OPS = [name for name, op in load_catalog().ops.items() if op.elementwise][:12]
LISTS = ("causes", "kernels", "gaps")
KERNEL = {"name": "scale", "dtype": "float32"}
FAILURE = {"verdict": "fail", "cause": "wrong values", "summary": "a is wrong", "case_id": "a"}


@pytest.fixture(autouse=True)
def _two_cells_are_large(monkeypatch):
    monkeypatch.setattr(stored, "FEWEST_CELLS", 2)


def outcome(cell):
    if cell["op"] == "rsqrt":
        return {"a": "fallback"}
    if cell["dtype"] == "float16" and cell["mode"] == "static":
        return dict.fromkeys("abc", "unsupported")
    return {"a": "fail"} if cell["dtype"] == "float64" else {}


def everything(api, job):
    html = api.http.get(f"/jobs/{job}").raise_for_status().text
    lists = {name: api.items(f"/jobs/{job}/{name}", limit=2) for name in LISTS}
    return {"page": re.sub(r"(?s)<time.*?</time>", "", html), **lists}


def is_added_up_again(api, job):
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    event.listen(api.farm.database.engine, "before_cursor_execute", note)
    everything(api, job)
    event.remove(api.farm.database.engine, "before_cursor_execute", note)
    return any("results." in statement for statement in seen)


def drop(api, table):
    with api.farm.writing() as session:
        session.execute(delete(table))


def run_mixed(device, **spec):
    cells = {"dtypes": ["float16", "float32", "float64"], "modes": ["eager", "static"]}
    counted = {"kernel_counts": [{"kernel": KERNEL, "passed": 2}]}
    return device.run(outcome, ops=["add", "exp", "rsqrt"], **cells, report=counted, **spec)["id"]


def run_failing(device, **spec):
    return device.run({"a": "fail"}, ops=["add", "exp"], **spec)["id"]


def test_an_ended_job_is_added_up_once_and_reads_the_same(api):
    job = run_mixed(api.device())
    before = everything(api, job)
    assert all(before.values())
    assert is_added_up_again(api, job)

    overviews.make_next(api.farm)
    assert everything(api, job) == before
    assert not is_added_up_again(api, job)


def test_nothing_that_happens_later_makes_an_overview_differ_from_the_results(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    earlier = api.post("/known-failures", {"pattern": "exp", "reason": "tracked"})
    job = run_mixed(device, branch="main")
    overviews.make_next(api.farm)

    api.call("DELETE", f"/known-failures/{earlier['id']}").raise_for_status()
    api.post("/known-failures", {"pattern": "add", "reason": "tracked"})
    api.post(f"/jobs/{job}/rerun")
    device.work()
    run_failing(device, baseline=job, pull_request=1)
    age_everything(api)
    api.farm.settings.retention_days = 30
    retention.prune(api.farm)

    assert not is_added_up_again(api, job)
    kept = everything(api, job)
    drop(api, OverviewPart)
    assert everything(api, job) == kept


def test_retention_takes_an_overview_with_its_job(api):
    job = run_failing(api.device(), pull_request=1)
    overviews.make_next(api.farm)
    age_everything(api)
    api.farm.settings.retention_days = 30
    retention.prune(api.farm)
    with api.farm.writing() as session:
        # As a replica would that was still making it.
        stored.keep(session, job, {"causes": "[]"}, code="code", relabelings=0)
        assert session.query(OverviewPart).count() == 0
    assert api.http.get(f"/jobs/{job}").status_code == 404


def test_after_an_upgrade_no_old_overview_is_read_and_each_large_job_gets_a_new_one(api):
    device = api.device()
    had_none, had_one = run_failing(device), run_failing(device)
    small = device.run({"a": "fail"})["id"]
    drop(api, OverviewRequest)
    expected = everything(api, had_one)
    with api.farm.writing() as session:
        stored.keep(session, had_one, {"causes": "[]"}, code="older code", relabelings=0)
    assert everything(api, had_one) == expected

    backlog = overviews.Backlog(api.farm)
    for _ in range(4):
        backlog.make_next()
    assert [job for job in (had_none, had_one, small) if is_added_up_again(api, job)] == [small]
    assert everything(api, had_one) == expected


def test_a_test_that_gets_another_op_moves_in_the_pages_of_earlier_jobs_too(api):
    unrelated = run_failing(api.device("b:chip0"))
    project, backlog = Project(api), overviews.Backlog(api.farm)
    job = suite.run(project, "fail")["id"]
    suite.run(project, "fail")
    for _ in range(4):
        backlog.make_next()
    assert not is_added_up_again(api, job)
    assert everything(api, job)["causes"][0]["ops"] != ["add"]

    suite.run(project, "fail", suite.TOLD)
    moved = everything(api, job)
    assert moved["causes"][0]["ops"] == ["add"]
    assert not is_added_up_again(api, unrelated)
    for _ in range(3):
        backlog.make_next()
    assert not is_added_up_again(api, job)
    assert everything(api, job) == moved


def test_an_import_gets_an_overview(sqlite_api):
    job = send(sqlite_api, PYTEST).json()["id"]
    before = everything(sqlite_api, job)
    overviews.make_next(sqlite_api.farm)
    assert not is_added_up_again(sqlite_api, job)
    assert everything(sqlite_api, job) == before


def test_a_running_job_gets_its_overview_only_once_it_is_cancelled(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.device("b:chip0", model="Scripted2")
    job = sqlite_api.submit("add", "exp", **ONE_CELL)
    device.work({"a": "fail"})
    overviews.make_next(sqlite_api.farm)
    overviews.Backlog(sqlite_api.farm).make_next()
    assert sqlite_api.job(job)["state"] == "running"
    assert is_added_up_again(sqlite_api, job)

    sqlite_api.post(f"/jobs/{job}/cancel")
    overviews.make_next(sqlite_api.farm)
    assert not is_added_up_again(sqlite_api, job)
    assert "a is wrong" in everything(sqlite_api, job)["page"]


def test_an_overview_that_cannot_be_made_holds_up_no_other(sqlite_api, monkeypatch, caplog):
    device = sqlite_api.device()
    first, second = run_failing(device), run_failing(device)
    with monkeypatch.context() as broken:
        broken.setattr(overviews, "by_cause", lambda results: 1 / 0)
        overviews.make_next(sqlite_api.farm)
    overviews.make_next(sqlite_api.farm)
    assert f"job={second} gets no overview" in caplog.text
    assert "a is wrong" in everything(sqlite_api, second)["page"]
    assert not is_added_up_again(sqlite_api, first)


@pytest.mark.parametrize("project", ["default", "other"])
def test_a_comparison_leaves_out_only_the_cells_in_which_nothing_changed(api, project):
    lost = {"a": "unsupported"}
    gone = dict.fromkeys("abc", "unsupported")
    before = {"add": {}, "exp": lost, "log": gone, "sin": {}, "cos": {}, "tan": {"a": "fail"}}
    after = before | {"sin": lost, "cos": gone, "tan": {}, "erf": {}, "sqrt": {"a": "fail"}}
    device = api.device()
    old = device.run(lambda cell: before[cell["op"]], ops=before, project=project)["id"]
    new = device.run(lambda cell: after[cell["op"]], ops=after)["id"]
    found = {d["result"]["op"]: d["change"] for d in api.items(f"/jobs/{new}/compare/{old}")}
    assert found == {"sin": "new", "cos": "new", "tan": "fixed", "sqrt": "unknown"}


def test_every_failure_of_a_wide_cause_can_be_reached(sqlite_api):
    failure = FAILURE | {"case_ids": ["a"], "kernels": [KERNEL], "kernel": "scale"}
    job = sqlite_api.device().run({"a": "fail"}, ops=OPS, report={"failures": [failure]})["id"]
    failures = {each["failures"][0]["id"] for each in sqlite_api.results(job)}
    html = sqlite_api.http.get(f"/jobs/{job}").text
    assert len(re.findall(r'href="/failures/', html)) == 1

    [address] = re.findall(rf'href="([^"]*)">{len(failures)} cells of ', html)
    html = sqlite_api.http.get(unescape(address)).text
    assert set(map(int, re.findall(r'href="/failures/(\d+)', html))) == failures
    assert sqlite_api.http.get(f"/jobs/{job}/cause?cell=1&failure=999").status_code == 404


def test_the_whole_catalog_fits_a_small_page_and_a_link_gives_every_square(sqlite_api):
    sqlite_api.device().run(ops=["*"], dtypes=[])
    squares = {(each["op"], each["dtype"]) for each in sqlite_api.results(1)}
    for path in ("/", "/jobs/1"):
        response = sqlite_api.http.get(path)
        assert len(response.content) < 150_000

        [address] = re.findall(r'href="([^"]*)">Show all', response.text)
        html = sqlite_api.http.get(unescape(address)).text
        linked = re.findall(r'href="/cells\?[^"]*dtype=(\w+)&amp;op=([^"]*)"', html)
        assert {(op, dtype) for dtype, op in linked} == squares


def test_the_matrix_offers_only_its_own_projects_branches(api):
    device = api.device()
    for project, branch in [("default", "b"), ("other", "c"), ("default", "a"), ("default", None)]:
        device.run(project=project, branch=branch)
    device.run(branch="topic", pull_request=1)
    choice = re.search(r'(?s)name="branch">(.*?)</select>', api.http.get("/").text)[1]
    assert re.findall(r'value="(\w+)"', choice) == ["a", "b"]


@pytest.mark.parametrize("query", ["", "&job={job}"])
def test_a_squares_page_starts_with_its_failures_and_leads_to_every_cell(api, query):
    passed = "".join(f"<testcase name='t{n}'/>" for n in range(4))
    # The cell that fails is then the newest, and not first by its id.
    send(api, f"<testsuite>{passed}</testsuite>", commit="aaaaaaa")
    failed = "<testcase name='t4'><failure/></testcase>"
    job = send(api, f"<testsuite>{passed}{failed}</testsuite>", commit="bbbbbbb").json()["id"]
    address, pages = f"/cells?op=unknown&limit=2{query.format(job=job)}", []
    while address:
        html = api.http.get(address).raise_for_status().text
        pages.append(re.findall(r'href="/cells/\d+">.*?(t\d)', html))
        address = unescape("".join(re.findall(r'href="([^"]*)">Next page', html)))
    assert pages == [["t4", "t0"], ["t1", "t2"], ["t3"]]
