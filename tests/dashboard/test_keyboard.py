"""What holds for every page: it works by keyboard, on a phone, and in the dark with no script."""

import re
from pathlib import Path

import opfarm_dashboard
from tests.support.browser import PHONE, sign_in

TEMPLATES = Path(opfarm_dashboard.__file__).with_name("templates")
BACKGROUND = "getComputedStyle(document.body).backgroundColor"
# A matrix is one stop, and the arrow keys move in it. Some browsers stop at a scrolling region
# only if it has a `tabindex`.
WATCH_THE_FOCUS = """() => {
    const all = [...document.body.querySelectorAll("*")].filter(each => each.checkVisibility());
    const scrolls = each => /auto|scroll/.test(getComputedStyle(each).overflow)
        && (each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight);
    const isControl = each => each.matches("a[href], button, input, select, textarea, summary");
    const wanted = all.filter(each => isControl(each) || scrolls(each));
    window.missed = new Set(wanted.filter(each => !each.closest(".matrix")));
    addEventListener("focusin", ({ target }) => {
        const isMarked = getComputedStyle(target).outlineStyle !== "none";
        if (isMarked && (isControl(target) || target.hasAttribute("tabindex"))) {
            missed.delete(target);
        }
    });
    // A date has a stop for each of its parts.
    return all.filter(each => each.tabIndex >= 0).length + 4;
}"""


def each_kind_of_page(page):
    """Opens all that links lead to from the front page, once for each route."""
    waiting, seen = ["/"], {"/"}
    while waiting:
        path = waiting.pop()
        assert page.goto(path).ok, path
        for link in page.locator("a").evaluate_all("all => all.map(a => a.pathname + a.search)"):
            route = re.sub(r"\d+", "1", link.partition("?")[0])
            if route not in seen and not re.search(r"\.\w+$|/script$", route):
                seen.add(route)
                waiting.append(link)
        yield path


def test_every_control_of_every_page_is_reached_by_tab_and_shows_its_focus(site, new_page):
    device = site.device()
    device.run(branch="main", commit="aaaaaaa")
    site.submit("add", build={"requirements": ["paddlepaddle==3.0.0"]}, priority=-1)
    device.run({"a": "fail", "b": "flaky"}, branch="main", commit="bbbbbbb", baseline=1)
    site.post("/known-failures", {"pattern": "add", "reason": "tracked"})
    page = new_page(viewport=PHONE)
    sign_in(page)
    visited = []
    for path in each_kind_of_page(page):
        visited.append(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        assert page.get_by_role("navigation", name="Sections").bounding_box()["height"] < 80
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        for _ in range(page.evaluate(WATCH_THE_FOCUS)):
            page.keyboard.press("Tab")
        assert page.evaluate("[...missed].map(each => each.outerHTML.slice(0, 99))") == [], path
    assert len(visited) >= 11


def test_no_template_has_a_scrolling_region_without_a_stop_or_a_link_into_the_api():
    wrong = re.compile(r"""<(?:pre\b|\w+ class="scroll\b)(?![^>]*tabindex)|href="[^"]*/api/""")
    assert [each.name for each in TEMPLATES.glob("*.html") if wrong.search(each.read_text())] == []


def test_the_theme_follows_the_system_without_scripts_and_the_switch_outlasts_a_load(new_page):
    page = new_page(java_script_enabled=False, color_scheme="dark")
    page.goto("/jobs")
    dark = page.evaluate(BACKGROUND)
    assert page.get_by_role("button", name="Switch between").count() == 0

    page = new_page(color_scheme="light")
    page.goto("/jobs")
    assert page.evaluate(BACKGROUND) != dark
    page.get_by_role("button", name="Switch between").press("Enter")
    page.reload()
    assert page.evaluate(BACKGROUND) == dark
