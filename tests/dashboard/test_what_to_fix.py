"""The front page and a job's page lead with the ranked causes."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.bisections.conftest import Lab
from tests.support.browser import PHONE
from tests.support.scripted_kernels import Bug, KernelDevice

GOOD, BAD = "1" * 40, "2" * 40
OLD = {
    "exp": Bug(blame="framework", verdicts={"a": "crash"}),
    "add": Bug(severity={"float16": "minor"}),
    "log": Bug(blame=None, dtypes=["float32"]),
}
NEW = {"neg": Bug(), "deg2rad": Bug()}


@pytest.fixture
def device(site):
    return KernelDevice(site, "host1:chip0")


@pytest.fixture
def job(site, device):
    device.run_with(OLD, ops=[*OLD, *NEW], commit=GOOD)
    site.post("/known-failures", {"pattern": "exp", "reason": "tracked"})
    return device.run_with(OLD | NEW, commit=BAD, baseline="main")


def causes(page):
    return page.locator(".ranking > li")


def kernels(page):
    return causes(page).locator(".kernel")


def words(*parts):
    return re.compile(".*".join(map(re.escape, parts)), re.DOTALL)


def test_both_pages_say_which_kernel_whose_how_bad_and_since_when(page, job):
    for path in ("/", f"/jobs/{job}"):
        page.goto(path)
        expect(kernels(page)).to_have_text(["scale", "add", "log", "exp"])
        new, old, unclaimed, known = causes(page).all()
        since = ("first bad", BAD[:10], "last good", GOOD[:10])
        expect(new).to_contain_text(words("new", "major", "the device's", "4 cells of 2", *since))
        expect(old).to_contain_text(words("start not known", GOOD[:10]))
        expect(old.locator(".new")).to_have_count(0)
        expect(unclaimed).to_contain_text("whose is not known")
        expect(known).to_contain_text(words("known", "critical", "the framework's"))
        expect(new).to_be_in_viewport()
        assert known.bounding_box()["y"] < page.locator(".matrix").first.bounding_box()["y"]

        new.get_by_role("link", name="4 cells of 2 ops").click()
        expect(page.locator("tbody tr")).to_have_count(4)
        page.locator(".ranking .finding").click()
        expect(page).to_have_url(re.compile(r"/failures/\d+$"))


def test_the_filters_narrow_the_causes_and_follow_to_the_whole_list(page, job):
    for path in ("/", f"/jobs/{job}"):
        page.goto(path)
        page.locator("select[name=dtype]").select_option("float16")
        page.locator("select[name=blame]").select_option("device")
        page.get_by_role("button", name="Show").click()
        expect(kernels(page)).to_have_text(["scale", "add"])
        expect(causes(page).last).to_contain_text(words("add float16", "minor", "1 cell"))

        page.get_by_role("link", name="All 2 causes").click()
        expect(page).to_have_url(re.compile(r"/causes\?.*dtype=float16.*blame=device"))
        expect(kernels(page)).to_have_text(["scale", "add"])
        page.get_by_role("link", name="1 new").click()
        expect(kernels(page)).to_have_text(["scale"])

        page.goto(f"{path}?severity=precision")
        expect(page.locator("#causes")).to_contain_text("No cause matches these filters")
        page.get_by_role("link", name="4 other causes").click()
        expect(causes(page)).to_have_count(4)


def test_many_causes_leave_the_matrix_near_and_are_all_a_link_away(new_page, device):
    ops = ["add", "exp", "log", "sin", "cos", "tan", "erf", "sqrt"]
    device.run_with(dict.fromkeys(ops, Bug()))
    for viewport, screens in [({"width": 1280, "height": 800}, 1), (PHONE, 1.5)]:
        page = new_page(viewport=viewport)
        page.goto("/")
        assert page.locator(".matrix").first.bounding_box()["y"] < screens * viewport["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    page.get_by_role("link", name="All 8 causes").click()
    expect(kernels(page)).to_have_text(sorted(ops))
    page.goto("/causes?limit=5")
    page.get_by_role("link", name="More causes").click()
    expect(kernels(page)).to_have_text(sorted(ops)[5:])


def test_a_list_without_failures_is_no_all_clear(site, page, device):
    def said(path):
        page.goto(path)
        return page.locator("#causes")

    def every_case(verdict):
        return Bug(dict.fromkeys("abc", verdict))

    refused = device.run_with({"add": every_case("unsupported")})
    for path in ("/", f"/jobs/{refused}"):
        expect(said(path)).to_contain_text("No case ran")
    expect(said("/?branch=nowhere")).to_contain_text("Nothing has run here")

    doubtful = device.run_with({"sin": every_case("error"), "neg": every_case("fallback")})
    for path in ("/", f"/jobs/{doubtful}", "/?blame=device"):
        expect(said(path)).to_contain_text(words("2 cells ended in an error", "2 cells fell back"))
        expect(said(path)).not_to_contain_text("No failure")

    site.device("b:chip0", model="Scripted2")
    unfinished = device.run_with(ops=["exp"])
    expect(said(f"/jobs/{unfinished}")).to_contain_text("The job has not ended")
    site.post(f"/jobs/{unfinished}/cancel")
    expect(said(f"/jobs/{unfinished}")).to_contain_text("did not run all that it planned")


@pytest.mark.parametrize("cases", ["a", "abc"])
def test_a_kernel_that_has_gone_is_no_all_clear(site, page, device, cases):
    gone = {"add": Bug(dict.fromkeys(cases, "unsupported"))}
    device.run_with(ops=["add", "exp"], commit=GOOD)
    assert "4 pass<" in site.http.get("/badge.svg").text
    job = device.run_with(gone, ops=["add", "exp"], commit=BAD, baseline="main")
    for path in ("/", f"/jobs/{job}"):
        page.goto(path)
        expect(page.locator("#causes-title")).to_have_text("What to fix first")
        expect(causes(page)).to_have_text([words("unsupported", "add", "new")])
        expect(page.locator(".matrix a.unsupported.new")).to_have_count(2)
        pill, text = (causes(page).locator(part).bounding_box() for part in (".pill", ".what"))
        assert pill["x"] + pill["width"] < text["x"]
    assert "pass, 2 missing<" in site.http.get("/badge.svg").text


def test_a_required_kernel_that_is_missing_stays_in_view(site, page, device):
    gone = {"add": Bug(dict.fromkeys("abc", "unsupported"))}
    device.run_with(gone, ops=["add", "exp"], require=["add"])
    device.run_with(ops=["exp"])
    page.goto("/")
    expect(causes(page)).to_have_text([words("unsupported", "add")])
    assert "2 pass, 2 missing<" in site.http.get("/badge.svg").text


def test_a_branch_says_when_its_last_job_went_wrong_outside_its_cells(site, page, device):
    def said():
        page.goto("/")
        return page.locator("#causes")

    device.run_with(ops=["add"])
    expect(said()).not_to_contain_text("last job")
    cancelled = site.post("/jobs", {"ops": ["add"], "branch": "main"})["id"]
    site.post(f"/jobs/{cancelled}/cancel")
    expect(said()).to_contain_text(f"job {cancelled}, was cancelled")

    failed = device.run_with(ops=["add"], require=["exp"])
    device.run_with(ops=["add"], branch=None)
    device.run_with(ops=["add"], pull_request=1)
    expect(said()).to_contain_text(f"job {failed}, ended in failure: no cell that ran matches")
    device.run_with(ops=["add"])
    expect(said()).not_to_contain_text("last job")


def test_a_filter_finds_a_failure_that_a_newer_one_of_another_kind_hides(site, page):
    device = site.device()

    def fail(case, case_class, **spec):
        failure = {"verdict": "fail", "cause": case, "summary": case, "case_class": case_class}
        failure |= {"case_id": case, "case_ids": [case]}
        report = {"cases": [case], "failures": [failure], "failing_classes": [case_class]}
        device.run({case: "fail"}, ops=["add"], branch="main", report=report, **spec)

    fail("a", "special")
    fail("b", "ordinary", seed=1)
    for case_class, count in {"special": 1, "ordinary": 1, "edge": 0}.items():
        page.goto(f"/?case_class={case_class}")
        expect(causes(page)).to_have_count(count)
        expect(page.locator(".matrix a.fail")).to_have_count(count)
        assert len(site.items(f"/matrix?case_class={case_class}")) == count


def test_a_bisected_cause_names_its_commit_in_later_jobs_too(site, page, tmp_path):
    lab = Lab(site, tmp_path)
    failure = lab.regress()
    lab.bisect(failure)
    later = site.get(f"/failures/{lab.run('c15', {'a': 'fail'})}")["result"]["job"]
    for path in ("/", f"/jobs/{later}"):
        page.goto(path)
        expect(causes(page)).to_contain_text(words("since", lab.ids["c9"][:10], "bisected"))
    causes(page).get_by_role("link", name=lab.ids["c9"][:10]).click()
    expect(page).to_have_url(re.compile(f"/failures/{failure}#bisection"))
