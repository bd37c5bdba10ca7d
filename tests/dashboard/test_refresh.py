"""A page that is left open, or come back to, shows the current state."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.scripted import ONE_CELL


def refresh(page):
    """As when its tab is chosen again."""
    with page.expect_response(page.url.partition("#")[0]):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def test_an_open_page_follows_the_farm_and_keeps_what_the_visitor_did(site, page):
    device = site.device()
    device.run()
    page.goto("/jobs")
    page.get_by_label("Branch").fill("half-typ")
    page.get_by_role("link", name="job 1").focus()
    site.submit("add", **ONE_CELL)
    expect(page.get_by_role("row", name="job 2")).to_contain_text("queued")
    expect(page.get_by_role("link", name="job 1")).to_be_focused()
    expect(page.get_by_label("Branch")).to_have_value("half-typ")


def test_a_job_that_ends_is_shown_whole_without_a_reload(site, page):
    device = site.device()
    page.goto(f"/jobs/{site.submit('add', **ONE_CELL)}")
    page.evaluate("window.isTheSameLoad = true")
    device.work({"a": "fail"})
    expect(page.get_by_text("a is wrong").first).to_be_visible()
    expect(page).to_have_title("Job 1: failure · opfarm")
    assert page.evaluate("window.isTheSameLoad")


def test_open_details_and_the_scroll_outlast_a_refresh(site, page):
    page.set_viewport_size({"width": 375, "height": 300})
    page.goto("/submit")
    summary = page.get_by_text("Other work")
    summary.click()
    scrolled = page.evaluate("scrollY")
    sign_in(page)
    refresh(page)
    expect(page.get_by_role("button", name="Sign out")).to_be_attached()
    expect(page.locator("details").last).to_have_attribute("open", "")
    assert scrolled > 0
    expect(summary).to_be_in_viewport()


def test_the_focus_never_moves_to_the_button_of_another_row(site, page):
    for op in ("add", "rsqrt", "divide"):
        site.post("/known-failures", {"pattern": op, "reason": f"of {op}"})
    sign_in(page)
    page.goto("/known-failures")
    button = page.get_by_role("row", name="of rsqrt").get_by_role("button")
    button.focus()
    for entry in (1, 3):
        site.call("DELETE", f"/known-failures/{entry}")
    refresh(page)
    expect(page.get_by_role("button", name="Remove")).to_have_count(1)
    expect(button).to_be_focused()


def test_going_back_shows_what_an_action_did(site, page):
    site.device()
    site.submit("add", **ONE_CELL)
    sign_in(page)
    page.goto("/jobs")
    page.get_by_role("link", name="job 1").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Cancel").click()
    while not page.url.endswith("/jobs"):
        page.go_back()
    expect(page.get_by_role("row", name="job 1")).to_contain_text("cancelled")


@pytest.mark.parametrize("site", [{"private": True}], indirect=True)
def test_a_page_that_cannot_be_refreshed_says_so_and_keeps_its_form(site, page):
    site.device().run({"a": "fail"})
    sign_in(page)
    page.goto("/failures/1")
    page.get_by_label("Reason").fill("tracked")
    page.context.clear_cookies()
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("the sign-in has ended")
    sign_in(page)
    refresh(page)
    expect(page.locator("#stale")).to_be_empty()
    expect(page.get_by_label("Reason")).to_have_value("tracked")


def test_a_page_asks_seldom_when_idle_or_slow_and_never_when_hidden(page):
    page.clock.install()
    page.goto("/jobs")
    assert page.evaluate("pause(document.body, 1000)") == 20_000
    asked = []
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    page.on("request", lambda request: asked.append(request.url))
    page.clock.fast_forward("10:00")
    page.clock.fast_forward("10:00")
    assert page.evaluate("pause(document.body, 0)") == 30_000
    assert asked == []


def test_a_page_stays_marked_as_stale_while_only_its_progress_is_current(site, page):
    device = site.device()
    page.goto(f"/jobs/{site.submit('add', 'matmul', **ONE_CELL)}")
    page.route(page.url, lambda route: route.fulfill(body="<p>Sign in to the proxy"))
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("the answer is not this page")
    device.report(device.claim())
    expect(page.locator("#progress")).to_contain_text("1 of 2 shards")
    assert "the answer is not this page" in page.locator("#stale").inner_text()
