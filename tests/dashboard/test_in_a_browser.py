import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.api.suites.test_imports import send
from tests.support.api import ADMIN_TOKEN
from tests.support.browser import browser_page
from tests.support.farm import Farm


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.up("--workers=1", "--runtime=paddle")
        yield farm


@pytest.fixture
def page(farm):
    with browser_page(farm.url, permissions=["clipboard-read", "clipboard-write"]) as (
        page,
        errors,
    ):
        yield page
    assert errors == []


def test_from_submitting_a_job_to_the_script_of_a_real_failure(farm, page, tmp_path):
    (device,) = farm.api.devices()
    farm.api.post(f"/devices/{device}/drain")
    page.goto("/submit")
    page.get_by_role("main").get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    page.get_by_label("Ops").fill("fill_constant")
    page.get_by_label("int64").check()
    page.get_by_label("static", exact=True).check()
    page.get_by_role("button", name="Submit").click()

    page.get_by_text(f"{device} is drained").wait_for()
    farm.api.post(f"/devices/{device}/resume")
    page.get_by_role("button", name="Rerun failures").wait_for()  # It got there by itself.

    page.get_by_role("link", name="Matrix").click()
    page.get_by_role("link", name="full int64 on").click()
    page.locator("a.finding").first.click()
    assert "paddle.full(" in page.locator(".values").inner_text()
    page.get_by_role("button", name="Copy the script").click()
    page.get_by_role("button", name="Copied").wait_for()

    script = tmp_path / "repro.py"
    script.write_text(page.evaluate("navigator.clipboard.readText()"))
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert run.returncode == 1
    assert "Traceback" not in run.stderr


def test_the_pages_work_by_keyboard_in_the_dark_and_at_phone_width(farm, page):
    job = farm.api.run("add", "multiply", level="smoke", modes=["eager"], dtypes=["f32", "f64"])
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in ("/jobs", f"/jobs/{job['id']}", "/cells/1", "/devices", "/submit", "/flaky", "/"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path

    background = "getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").press("Enter")
    assert page.evaluate(background) != dark

    page.get_by_role("link", name="add float32").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**/cells?*")
    assert page.get_by_role("heading").inner_text() == "multiply float64"


def test_the_script_builds_the_same_matrix_that_the_server_would_write(farm, page):
    names = [f"op{n}" for n in range(300)] + ["z</script><b>&a=#%+ 算"]
    tests = ElementTree.Element("testsuite")
    for at, op in enumerate(names):
        test = ElementTree.SubElement(tests, "testcase", name=f"test_{at}")
        labels = ElementTree.SubElement(test, "properties")
        for name, value in {"op": op, "dtype": ("float32", "int64")[at % 2]}.items():
            ElementTree.SubElement(labels, "property", name=name, value=value)
        if at % 3 == 0:
            ElementTree.SubElement(test, "failure", message="wrong")
    job = send(farm.api, ElementTree.tostring(tests), project="many").json()["id"]

    squares = """() => [...document.querySelectorAll(".matrix tbody :is(th, .box)")].map(each => [
        each.textContent, each.className, each.title, each.ariaLabel,
        each.href && [...new URL(each.href).searchParams],
    ])"""
    for path in ("/?project=many", f"/jobs/{job}?"):
        assert "data-more-rows" in page.goto(path).text()
        built = page.evaluate(squares)
        assert len(built) == 3 * len(names)
        assert "data-more-rows" not in page.goto(f"{path}&all_rows=on").text()
        assert built == page.evaluate(squares)

    page.goto(f"/jobs/{job}")
    page.locator(".matrix tbody a.fail").last.click()
    page.wait_for_url("**/cells*")
    assert "wrong" in page.get_by_role("main").inner_text()
