"""The matrix in a browser: its squares, sides and filters, on a phone and by keyboard."""

import re
import shutil

import pytest

from opfarm_ops.vocabulary import DType
from tests.support.browser import PHONE, served
from tests.support.scripted import scripted_farm

MANY = [f"case{n}" for n in range(600)]
WIDE_OPS = ["a*", "c*", "erf", "softmax", "zeros_like"]
# The jobs of `site`.
JUDGED, WIDE, SIDES, PULL_REQUEST = 2, 5, 6, 9


def failing(verdict="fail", **traits):
    failure = {"verdict": verdict, "cause": "wrong", "summary": "a is wrong", "case_id": "a"}
    return {"failures": [{**failure, "case_ids": ["a"], "confirmed": True, **traits}]}


REPORTS = {
    "add": ({}, {"cases": MANY}),
    "log_softmax": ({}, {"cases": ["a"]}),
    "exp": ({"a": "fail"}, failing(blame="device", severity="minor")),
    "prod": ({"a": "fail"}, failing(blame="device")),
    "cumsum": ({"a": "fail"}, failing(blame="framework")),
    "sum": ({"a": "crash"}, failing("crash", blame="device")),
    "max": ({"a": "timeout"}, failing("timeout")),
}


def run_reports(api, device, reports, **spec):
    """A job whose ops each have a report of their own."""
    api.submit(*reports, dtypes=["float32"], modes=["eager"], checks=["forward"], **spec)
    device.work(lambda cell: reports[cell["op"]][0], fields_of=lambda cell: reports[cell["op"]][1])


@pytest.fixture(scope="module")
def site(tmp_path_factory, sqlite_template):
    folder = shutil.copytree(sqlite_template, tmp_path_factory.mktemp("matrix") / "farm")
    with scripted_farm(folder) as api, served(api):
        first = api.device()
        run_reports(api, first, REPORTS | {"sum": ({}, {})}, branch="main")
        api.post("/known-failures", {"pattern": "prod", "reason": "tracked"})
        run_reports(api, first, REPORTS, branch="main", baseline=1)
        # In this project, `tanh` shares no row and no column with the square before it.
        first.run(ops=["add"], dtypes=["int32"], project="gaps")
        first.run(ops=["tanh"], dtypes=["float64"], project="gaps")
        first.run(_fails_last_dtype, ops=WIDE_OPS, dtypes=[], project="wide")

        first.heartbeat()
        second = api.device("b:chip0", model="Scripted2")
        third = api.device("c:chip0", model="Scripted3")
        torch = api.device("d:chip0", runtime="torch")
        spec = {"dtypes": ["float32"], "checks": ["forward"], "modes": ["eager", "static"]}
        api.submit("add", "exp", **spec, runtimes=["paddle", "torch"], project="sides")
        second.work(lambda c: {"a": "fail"} if (c["op"], c["mode"]) == ("exp", "static") else {})
        for device in (first, third, torch):
            device.work()
        second.run(ops=["erf"], devices=["Scripted2"], runtimes=["paddle"], project="other")
        second.run(ops=["erf"], devices=["Scripted2"], runtimes=["paddle"], branch="release")
        second.run(ops=["sin"], devices=["Scripted2"], runtimes=["paddle"], pull_request=7)
        yield api


def _fails_last_dtype(cell):
    return {"a": "fail"} if (cell["op"], cell["dtype"]) == ("zeros_like", "complex128") else {}


def square(page, name):
    return page.locator(f'.matrix a[aria-label^="{name}"]')


def labels(page, which="a"):
    found = page.locator(f".matrix tbody {which}")
    return found.evaluate_all("links => links.map(link => link.ariaLabel.split(':')[0])")


def ops(page):
    return page.locator(".matrix tbody th span").all_text_contents()


def word_in(box):
    return box.evaluate("box => getComputedStyle(box, '::after').content").strip('"')


@pytest.mark.parametrize("path", ["/", f"/jobs/{JUDGED}"])
def test_new_known_and_the_frameworks_failures_differ_by_a_word(page, path):
    page.goto(path)
    words = {op: word_in(square(page, f"{op} ")) for op in ("sum", "prod", "cumsum", "exp")}
    assert words == {"sum": "new", "prod": "known", "cumsum": "F", "exp": "none"}
    assert "the framework's own" in square(page, "cumsum").get_attribute("aria-label")
    assert ops(page) == ["sum", "exp", "max", "cumsum", "prod", "add", "log_softmax"]
    legend = page.get_by_role("list", name="Legend", exact=True).inner_text()
    assert all(word in legend for word in ("new", "known", "the framework's own"))

    page.set_viewport_size(PHONE)
    assert [word_in(square(page, op)) for op in ("sum", "prod", "cumsum")] == ["N", "K", "F"]


@pytest.mark.parametrize("path", ["/", f"/jobs/{JUDGED}"])
def test_a_pass_shows_how_many_cases_it_rests_on(page, path):
    page.goto(path)
    thin, ample = square(page, "log_softmax"), square(page, "add")
    assert (thin.inner_text(), ample.inner_text()) == ("✓1", "✓600")
    assert thin.get_attribute("aria-label").endswith("thin evidence; cases passed: 1")
    fill = "each => getComputedStyle(each).backgroundColor"
    assert thin.evaluate(fill) == page.locator(".matrix").evaluate(fill) != ample.evaluate(fill)


def test_any_axis_can_be_put_side_by_side(page):
    page.goto("/?project=sides&op=exp")
    assert labels(page) == ["exp float32 on Scripted1"]
    page.get_by_label("Runtime").select_option("each")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url("**runtime=each**")
    assert labels(page) == [f"exp float32 {name} on Scripted1" for name in ("paddle", "torch")]

    page.goto("/?project=sides&op=exp&device=each")
    assert labels(page) == [f"exp float32 on Scripted{n}" for n in (1, 2, 3)]
    page.goto("/?project=sides&device=Scripted2&mode=each&differences=on")
    assert labels(page) == [f"exp float32 {mode} on Scripted2" for mode in ("eager", "static")]
    square(page, "exp float32 static").click()
    assert page.locator(".cells .pill").all_inner_texts() == ["✕ fail"]


def test_a_second_device_with_no_results_is_not_taken_for_one_that_agrees(site):
    html = site.http.get("/?device=Scripted1&versus=Scripted3&differences=on").text
    assert "Only Scripted1 has results in this view" in html


def test_a_jobs_page_keeps_its_runtimes_devices_and_modes_apart(page):
    page.goto(f"/jobs/{SIDES}")
    assert labels(page, "a.fail") == ["exp float32 paddle static on Scripted2"]
    assert "exp float32 torch eager on Scripted1" in labels(page, "a.pass")
    assert "exp float32 paddle eager on Scripted2" in labels(page, "a.pass")


@pytest.mark.parametrize("path", ["/", f"/jobs/{JUDGED}"])
def test_filters_are_kept_in_the_address_and_go_along_to_a_squares_page(page, path):
    page.goto(path)
    page.get_by_role("combobox", name="Dtype").select_option("float32")
    page.get_by_label("Severity").select_option("minor")
    page.get_by_label("Whose").select_option("device")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url("**dtype=float32&severity=minor&blame=device**")
    assert ops(page) == ["exp"]

    square(page, "exp").click()
    assert "severity minor, blame device" in page.get_by_role("main").inner_text()
    assert page.locator(".cells tbody tr").count() == 1
    page.goto(page.url.replace("minor", "major"))
    assert page.get_by_text("No cell matches").is_visible()


@pytest.mark.parametrize("path", ["/?", f"/jobs/{JUDGED}?"])
@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("verdict=fail", {"sum", "max", "exp", "cumsum", "prod"}),
        ("verdict=crash", {"sum"}),
        ("blame=framework", {"cumsum"}),
        ("severity=critical&blame=device", {"sum"}),
        ("op=elementwise_add&dtype=FP32", {"add"}),
        ("search=paddle.nn.functional.Log-Softmax", {"log_softmax"}),
        ("search=*sum", {"sum", "cumsum"}),
    ],
)
def test_what_a_filter_finds(site, path, query, found):
    html = site.http.get(path + query).raise_for_status().text
    assert set(re.findall(r'<th scope="row"><span>(\w+)', html)) == found


def test_fail_includes_crashes_behind_a_square_but_not_in_the_api(site):
    for query in ("", f"&job={JUDGED}"):
        assert "pill crash" in site.http.get(f"/cells?op=sum&verdict=fail{query}").text
    assert {each["verdict"] for each in site.items("/matrix", verdict="fail")} == {"fail"}


def test_an_alias_works_in_a_squares_page_and_a_badge(site):
    assert "600 of 600" in site.http.get("/cells?op=elementwise_add&dtype=FP32").text
    badge = site.http.get("/badge.svg?op=elementwise_add&dtype=FP32").text
    assert 'aria-label="opfarm: 1 pass"' in badge


@pytest.mark.parametrize("path", ["/", f"/jobs/{JUDGED}", "/cells", "/timings", "/badge.svg"])
@pytest.mark.parametrize("name", ["op", "dtype"])
def test_an_unknown_name_is_said_to_be_unknown(site, path, name):
    response = site.http.get(path, params={name: "rsqr"})
    assert f"unknown {name}" in response.text
    assert ("svg" in response.headers["content-type"]) == path.endswith("svg")


def test_a_search_says_where_the_results_are(page):
    page.goto("/?search=erf")
    assert page.locator(".notice a").all_inner_texts() == [
        "project other, main line: paddle on Scripted2",
        "project wide, main line: paddle on Scripted1",
        "project default, branch release: paddle on Scripted2",
    ]
    page.get_by_role("link", name="branch release").click()
    assert labels(page) == ["erf float32 on Scripted2"]

    page.goto("/?op=sin")
    page.get_by_role("link", name=f"job {PULL_REQUEST}: paddle on Scripted2").click()
    assert labels(page) == ["sin float32 on Scripted2"]

    page.goto("/?search=softmax")  # It finds `log_softmax` here, which is not what was asked for.
    assert ops(page) == ["log_softmax"]
    assert page.get_by_role("link", name="project wide").is_visible()
    page.goto("/?search=rsqtr")
    assert "did you mean rsqrt" in page.get_by_role("main").inner_text()


@pytest.mark.parametrize("path", ["/?project=wide", f"/jobs/{WIDE}"])
def test_on_a_phone_a_failure_in_the_last_row_and_column_is_in_view(new_page, path):
    page = new_page(viewport=PHONE)
    page.goto(path)
    assert page.locator(".matrix .dtypes th").count() == 1 + len(DType)
    assert ops(page)[0] == "zeros_like"
    box = page.locator(".matrix a.fail").bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
    assert box["width"] >= 24
    heading = page.locator(".matrix .dtypes th").last.bounding_box()
    assert heading["x"] == pytest.approx(box["x"], abs=3)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_keyboard_reaches_every_control_and_a_square_beyond_a_gap(page):
    page.goto("/?project=gaps")
    page.get_by_label("Search").focus()
    reached = []
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.locator(".narrowing summary:focus").count():
            page.keyboard.press("Enter")
        reached.append(page.evaluate("document.activeElement.name"))
        if page.locator(".matrix a:focus").count():
            break
    controls = page.locator(".narrowing :is(select, [type=checkbox])")
    assert set(controls.evaluate_all("all => all.map(each => each.name)")) <= set(reached)
    assert labels(page, "a:focus") == ["add int32 on Scripted1"]
    page.keyboard.press("ArrowDown")
    assert labels(page, "a:focus") == ["tanh float64 on Scripted1"]


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 500}])
def test_the_row_of_dtypes_never_hides_the_focus(new_page, viewport):
    page = new_page(viewport=viewport)
    page.goto("/?project=wide")
    page.locator(".matrix a").last.focus()
    is_seen = """() => {
        const link = document.activeElement, { x, y, width } = link.getBoundingClientRect();
        const isOnTop = document.elementFromPoint(x + width / 2, y + 1) === link;
        return isOnTop && getComputedStyle(link).outlineStyle !== "none";
    }"""
    for key in ["PageUp", "End", "Home", *["ArrowUp"] * 16]:
        page.keyboard.press(key)
        assert page.evaluate(is_seen), key
    assert page.locator(".matrix .dtypes").bounding_box()["y"] == 0
