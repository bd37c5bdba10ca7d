"""Two jobs compared, a cell's history, a failure, a traced model, kernel times and a bisection."""

from datetime import date

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from opfarm_models.tables.projects import KnownFailure
from tests.api.test_traces import EXP, HALF, ODD, RELU, WIDE, run, trace
from tests.support.browser import PHONE
from tests.support.scripted import ONE_CELL
from tests.support.scripted_bisections import Lab
from tests.support.scripted_timings import compared, timed

ONE_TILE = {"shape": [1], "wrong": 1, "tiles": [[1]]}


@pytest.fixture
def page(new_page):
    """On a phone and without scripts, which is the least that a page must work with."""
    page = new_page(viewport=PHONE, java_script_enabled=False)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def failing(cause="wrong values", verdict="fail", **fields):
    failure = {"verdict": verdict, "cause": cause, "summary": cause, "confirmed": True}
    return {"failures": [failure | {"case_id": "a", "case_ids": ["a"]} | fields]}


def column(page, table, number):
    cells = page.locator(f"{table} tbody td:nth-child({number})").all_inner_texts()
    return [" ".join(text.split()) for text in cells]


def test_a_comparison_shows_what_was_not_run_or_is_new_and_adds_up(site, page):
    device = site.device()
    device.run(lambda cell: {"c": "fail"} if cell["op"] == "add" else {}, ops=["add", "exp", "log"])
    fewer = {"ops": ["add", "exp"], "report": {"cases": ["a", "b"]}}
    device.run(**fewer)
    device.run(lambda cell: {"a": "fail"} if cell["op"] == "sin" else {}, ops=["add", "sin"])

    page.goto("/compare?job=2&baseline=1")
    expect(page.locator("#summary .lead")).to_contain_text("can't tell")
    expect(page.locator("#summary")).to_contain_text("no verdict on 5 cases. 1 of them failed")
    assert column(page, "#cells", 1) == ["not run", "partly run", "partly run"]
    assert (column(page, ".sums", 2), column(page, ".sums", 3)) == (["1", "2"], ["0", "2"])
    assert page.locator(".sums tfoot .number").all_inner_texts() == ["3", "2"]
    page.locator(".sums").get_by_role("link", name="partly run").click()
    page.get_by_role("link", name="c is wrong").click()
    expect(page).to_have_url("/failures/1")

    page.goto("/compare?job=3&baseline=2")
    expect(page.locator("#summary .lead")).to_contain_text("may be worse")
    assert column(page, "#cells", 1) == ["may be new", "not run"]


def test_a_comparison_is_all_clear_only_once_both_jobs_have_ended(site, page):
    device = site.device()
    device.run()
    site.submit("rsqrt", **ONE_CELL)
    page.goto("/compare?job=1&baseline=2")
    expect(page.locator("#summary")).to_contain_text("job 2 is still queued")
    expect(page.locator("#summary .pass")).to_have_count(0)
    device.work()
    page.reload()
    expect(page.locator("#summary .lead")).to_contain_text("all clear")


def test_a_failure_with_no_figure_is_off_the_scale(site, page):
    device = site.device()
    device.run(report={"worst_error": 0.5})
    for verdict, cause, worst_error in [
        ("fail", "imprecise values", 30),
        ("fail", "NaN where a number is right", 0.5),
        ("fail", "a finite value where infinity is right", 3),
        ("fail", "wrong values", 0),  # An exact op has no budget.
        ("crash", "kills its process", None),
    ]:
        device.run({"a": verdict}, report=failing(cause, verdict) | {"worst_error": worst_error})
    device.run({"a": "fail"}, report=failing(has_non_finite=True) | {"worst_error": 30})

    assert [each["off_scale"] for each in site.items("/history")] == [True] * 5 + [False] * 2
    page.goto("/cells/1")
    assert column(page, "#own", 5) == [*["off the scale"] * 5, "30×", "0.5×"]
    budget = float(page.locator(".chart .budget").get_attribute("y1"))
    passed, failed = (float(each.get_attribute("cy")) for each in page.locator("circle").all())
    signs = [float(each.get_attribute("y")) for each in page.locator(".chart .sign").all()]
    assert len(signs) == 5
    assert max(signs) < failed < budget < passed


def test_a_branch_has_its_own_line(site, page):
    device = site.device()
    device.run(branch="main", report={"worst_error": 0.5})
    device.run({"a": "fail"}, branch="main", pull_request=7)
    device.run({"a": "crash"}, branch="topic")
    device.run(branch="main", report={"worst_error": 0.5})

    page.goto("/cells/1")
    assert page.locator(".strip a").all_inner_texts() == ["✓", "✓"]
    expect(page.locator(".chart g")).to_have_count(2)
    expect(page.locator(".chart .segment")).to_have_count(1)
    assert column(page, "#others", 1) == ["‼ crash", "✕ fail"]
    page.locator("#others").get_by_role("link", name="topic").click()
    assert page.locator(".strip a").all_inner_texts() == ["‼"]


def test_a_pass_of_other_cases_does_not_read_as_a_fix(site, page):
    device = site.device()
    device.run({"c": "fail"})
    device.run(level="smoke", report={"cases": ["a"]})
    page.goto("/cells/1")
    expect(page.locator("#standing")).to_contain_text("fail, by job 1")


def test_a_shrunk_failure_shows_its_original_errors_or_says_that_they_were_not_kept(site, page):
    device = site.device()
    tail = {"shape": [4], "wrong": 2, "tiles": [[0, 0, 1, 1]], "region": "the last 2 of 4 elements"}
    for error_map in (ONE_TILE | {"original": tail | {"case_id": "a"}}, ONE_TILE):
        device.run({"a": "fail"}, report=failing(case_id="smaller", error_map=error_map))

    page.goto("/failures/1")
    expect(page.locator("#errors")).to_contain_text("original case: the last 2 of 4 elements")
    assert [each.get_attribute("x") for each in page.locator("rect.wrong").all()] == ["2", "3"]
    page.goto("/failures/2")
    expect(page.locator("#errors")).to_contain_text("in the original case was not kept")


def test_a_failure_shows_the_entry_that_covers_it_and_no_other(site, page):
    device = site.device()
    device.run({"a": "fail", "b": "crash"})
    entry = {"pattern": "rsqrt", "cause": "cause of a", "link": "https://tracker.test/1"}
    site.post("/known-failures", entry | {"reason": "<b>tracked</b>"})
    page.goto("/failures/1")
    expect(page.locator("#known")).to_contain_text("<b>tracked</b> https://tracker.test/1")
    page.goto("/failures/2")
    expect(page.locator("#known")).to_have_count(0)

    device.run({"a": "fail"})
    with site.farm.writing() as session:
        session.execute(update(KnownFailure).values(expires=date(2020, 1, 1)))
    page.goto("/failures/3")
    expect(page.locator("#known")).to_contain_text("expired after 2020-01-01")


def open_the_only_job(page, kind, link):
    page.goto("/jobs")
    page.get_by_label("Kind").select_option(kind)
    page.get_by_role("button", name="Show").click()
    page.locator("tbody").get_by_role("link", name=link).click()


def test_a_models_page_says_what_to_fix_first(site, page):
    device = site.device()
    device.run()
    net = trace(counts={RELU: 6, WIDE: 5, EXP: 60, HALF: 19}, unexpressed=[ODD])
    sound = trace("sound", counts={HALF: 1})
    run(site, device, {RELU: "fail", WIDE: "crash", EXP: "fallback"}, traces=[sound, net])

    open_the_only_job(page, "trace", "models")
    expect(page.locator("h1")).to_have_text("Will “net” run rightly?")
    assert column(page, ".sums", 2) == ["11", "60", "10", "19"]
    assert column(page, "#obstacles", 1) == ["‼ crash", "↓ fallback"]
    assert column(page, "#obstacles", 2) == ["relu 11 calls", "exp 60 calls"]
    expect(page.locator("#unexpressed")).to_contain_text(ODD["call"])

    page.get_by_role("link", name=f"cause of {WIDE}").click()
    page.get_by_role("link", name="net (paddle eager)").click()
    page.get_by_role("link", name="job 2", exact=True).click()
    page.get_by_role("link", name="sound (paddle eager)").click()
    expect(page.locator("#answer .lead")).to_contain_text("yes")
    assert page.request.get("/jobs/1/traces").status == 404


def test_slowdowns_come_first_and_stay_until_a_job_is_faster(site, page):
    device = site.device()
    device.run()

    def time(size, commit, measured):
        timed(
            site, device, measured, cases=[f"rsqrt:float32(x=positive[{size}])"], commit=commit * 7
        )

    time(1, "a", compared("unchanged", 1))
    time(2, "a", compared("slower", 1.5))
    time(3, "a", compared("slower", 3))
    time(4, "a", compared("slower", 9))
    time(3, "b", compared("unchanged", 1))
    time(4, "b", compared("faster", 0.1))
    page.goto("/timings")
    assert column(page, "table", 1) == ["slower", "slower", "faster", "unchanged"]
    assert "3.00x the baseline's time in job 4 aaaaaaa" in column(page, "table", 2)[0]
    expect(page.locator(".chart")).to_have_count(2)


def test_a_timing_job_leads_to_its_history_where_a_wrong_kernel_is_not_fast(site, page):
    device = site.device()
    device.run()
    timed(site, device, commit="aaaaaaa")
    no_time = {"verdict": "fail", "seconds": None, "median_seconds": None, "reason": "wrong"}
    timed(site, device, no_time, commit="bbbbbbb")
    timed(site, device, commit="ccccccc")

    page.goto("/jobs/3")
    page.get_by_role("link", name="All times of this job").click()
    expect(page).to_have_url("/jobs/3/timings")
    page.locator("a.finding").click()
    top = min(float(each.get_attribute("y1")) for each in page.locator(".chart .rule").all())
    assert float(page.locator(".chart .sign").get_attribute("y")) < top
    expect(page.locator(".chart .segment")).to_have_count(0)
    page.get_by_role("link", name="all timing jobs").click()
    assert column(page, "table", 1) == ["job 4", "job 3", "job 2"]


def test_a_bisection_shows_its_steps_the_range_left_and_the_commit(site, page, tmp_path):
    lab = Lab(site, tmp_path)
    failure = lab.regress()
    started = lab.start(failure)
    while not (left := site.get(f"/bisections/{started['id']}")["suspects"]) or left["count"] > 8:
        assert lab.step()

    open_the_only_job(page, "bisection", "steps")
    expect(page.locator("#left")).to_contain_text("8 of 16 commits")
    expect(page.locator("#left")).to_contain_text("Change c8")
    assert column(page, "#steps", 1)[-2:] == ["good", "testing"]

    lab.finish(started)
    for start in (f"/failures/{failure}", f"/jobs/{started['id']}"):
        page.goto(start)
        page.get_by_role("link", name="step by step").click()
        expect(page.locator(".lead")).to_contain_text("first bad commit Change c9")
        expect(page.locator("#left")).to_have_count(0)


def test_a_cancelled_bisection_says_so_and_keeps_its_range(site, page, tmp_path):
    lab = Lab(site, tmp_path)
    started = lab.start(lab.regress())
    lab.step()
    site.post(f"/jobs/{started['id']}/cancel")
    page.goto(f"/bisections/{started['id']}")
    expect(page.locator(".lead")).to_contain_text("cancelled No single commit was found")
    expect(page.locator("#left")).to_contain_text("16 of 16 commits")
    assert "testing" not in column(page, "#steps", 1)
