"""From one page to the next, a reader keeps their place and meets no dead end."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.scripted_kernels import Bug, KernelDevice

GOOD, BAD = "1" * 40, "2" * 40
PROJECT, BRANCH = "昇腾", "特性/a&b#1"
OLD = {"abs": Bug(verdicts={"a": "fallback"}), "add": Bug()}
NEW = {"exp": Bug(), "tanh": Bug(verdicts={"a": "flaky"})}


@pytest.fixture
def device(site):
    return KernelDevice(site, "host1:chip0")


@pytest.fixture
def jobs(device):
    before = device.run_with(OLD, ops=[*OLD, *NEW], commit=GOOD)
    return before, device.run_with(OLD | NEW, commit=BAD, baseline="main")


def section(page, name):
    return page.get_by_role("navigation").get_by_role("link", name=name, exact=True)


def test_the_sections_stay_with_the_project_and_branch(page, device):
    device.run_with({"add": Bug()})
    device.run_with({"neg": Bug()}, project=PROJECT)
    job = device.run_with({"exp": Bug()}, project=PROJECT, branch=BRANCH)
    page.goto(f"/jobs/{job}")
    expect(section(page, "Jobs")).to_have_attribute("aria-current", "true")
    section(page, "Matrix").click()
    expect(page.locator(".ranking .kernel")).to_have_text(["scale"])

    page.get_by_label("Branch").select_option(BRANCH)
    page.get_by_role("button", name="Show").first.click()
    expect(page.locator(".ranking .kernel")).to_have_text(["exp"])
    section(page, "Kernels").click()
    expect(page.locator("main")).to_contain_text(f"on {BRANCH} of project {PROJECT}")
    section(page, "Causes").click()
    expect(page.locator(".ranking .kernel")).to_have_text(["exp"])


def test_compare_offers_the_projects_jobs_and_lists_failures_before_fallbacks(page, device, jobs):
    before, after = jobs
    device.run_with(OLD, project=PROJECT)
    page.goto(f"/jobs/{after}")
    page.locator("main").get_by_role("link", name="Compare").click()
    expect(page.locator("#candidates a")).to_have_text([f"job {before}"])
    page.locator("#candidates a").click()
    page.get_by_role("link", name="still bad").click()
    expect(page.locator("#cells tbody b")).to_have_text(["add", "add", "abs", "abs"])


def test_a_failure_says_since_which_commit(page, jobs):
    for op, since in [
        ("exp", f"First bad {BAD[:10]}, last good {GOOD[:10]}."),
        ("add", f"Its start is not known: it was already bad at {GOOD[:10]}."),
    ]:
        page.goto(f"/?op={op}")
        page.locator(".ranking .finding").click()
        expect(page.locator("#origin")).to_have_text(since)


def test_a_search_names_the_op_itself_before_those_that_contain_it(page, jobs):
    page.goto("/?search=sin")
    expect(page.locator("main [role=status] b")).to_contain_text("sin, asin,")
    expect(page.locator("#causes")).to_contain_text("Without the filters: 2 cells fell back")


def test_a_search_leads_from_ops_to_kernels_and_back(page, jobs):
    for start in ("/", f"/jobs/{jobs[1]}"):
        page.goto(f"{start}?search=exp_grad")
        page.get_by_role("link", name="Look for a kernel").click()
        expect(page.locator("h1")).to_contain_text("Kernels")
        page.get_by_label("Search").fill("elementwise_add")
        page.keyboard.press("Enter")
        page.wait_for_url("**elementwise_add**")
        page.get_by_role("link", name="Look for an op").click()
        expect(page.locator(".matrix tbody th")).to_have_text(["add"])


@pytest.mark.parametrize(("earlier_cases", "doubts"), [("abc", 0), ("b", 1)])
def test_a_history_says_if_its_last_good_run_lacked_the_failing_case(
    page, site, device, earlier_cases, doubts
):
    device.run_with(ops=["exp"], cases=earlier_cases, commit=GOOD)
    job = device.run_with({"exp": Bug()}, commit=BAD)
    page.goto(f"/cells/{site.results(job)[0]['cell']}")
    expect(page.locator("dl")).to_contain_text(GOOD[:10])
    expect(page.locator("#older")).to_have_count(doubts)


def test_a_phone_shows_the_first_cause_and_no_table_scrolls_sideways(new_page, jobs):
    page = new_page(viewport=PHONE)
    page.goto(f"/jobs/{jobs[1]}")
    expect(page.locator(".ranking .kernel").first).to_be_in_viewport()
    for path in ("/kernels", "/kernels/exp", "/flaky", "/compare"):
        page.goto(path)
        hidden = page.locator(".scroll").evaluate_all(
            "all => all.map(each => each.scrollWidth - each.clientWidth)"
        )
        assert set(hidden) == {0}, path
