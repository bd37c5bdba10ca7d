"""Which kernels ran and how they did, which no case reached, and one kernel's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.scripted_kernels import Bug, KernelDevice

BUGS = {"neg": Bug(dtypes=["float16"]), "log": Bug(dict.fromkeys("abc", "fallback"))}


@pytest.fixture
def device(site):
    return KernelDevice(site, "host1:chip0")


@pytest.fixture
def job(device):
    return device.run_with(BUGS, ops=[*BUGS, "deg2rad", "add"])


def squares(page):
    """The words of each row's squares, by its heading."""
    return {
        row.locator("th").inner_text(): [
            box.get_attribute("aria-label") for box in row.locator(".box").all()
        ]
        for row in page.locator(".kernels tbody tr").all()
    }


def test_a_job_and_the_branch_show_each_kernels_verdicts_and_those_not_reached(page, job):
    for start, link in [("/jobs", "Kernels"), (f"/jobs/{job}", "Kernels and coverage")]:
        page.goto(start)
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator("#coverage")).to_contain_text("2 of 4 registered kernels, and 4 of 8")
        assert list(squares(page).items()) == [
            ("scale", ["fail in 1 of 6 cases", "pass in 6 of 6 cases"]),
            ("log", ["fallback in 3 of 3 cases", "fallback in 3 of 3 cases"]),
            ("add", ["no case reached it", "pass in 3 of 3 cases", "pass in 3 of 3 cases"]),
        ]
        expect(page.locator(".kernels .pass:not(.thin)")).to_have_count(0)
        expect(page.locator("#unreached a")).to_have_text(["exp", "topk"])

        page.locator("select[name=dtype]").select_option("int64")
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#unreached a")).to_have_text(["add"])


def test_the_branchs_kernels_follow_later_jobs_and_a_jobs_do_not(page, job, device):
    page.goto("/kernels")
    device.run_with(ops=["neg", "exp"], cases="c", level="smoke")
    page.goto("/kernels")
    assert squares(page)["scale"][0].startswith("fail")
    expect(page.locator("#unreached a")).to_have_text(["topk"])
    device.run_with(ops=["neg"])
    page.goto("/kernels")
    assert squares(page)["scale"] == ["pass in 6 of 6 cases"] * 2
    page.goto(f"/jobs/{job}/kernels")
    assert squares(page)["scale"][0] == "fail in 1 of 6 cases"


def test_a_kernels_name_leads_to_its_causes_its_ops_and_every_device(site, new_page, job):
    other = KernelDevice(site, "b:chip0", model="Scripted2")
    other.run_with(ops=["neg"], devices=["Scripted2"])
    failure = site.items(f"/jobs/{job}/causes")[0]["failure"]
    page = new_page(viewport=PHONE)
    starts = {"/": 2, "/kernels": 2, f"/jobs/{job}": 1, f"/failures/{failure}": 1}
    for path, places in starts.items():
        page.goto(path)
        page.locator(".kernel", has_text="scale").first.click()
        expect(page.locator("h1")).to_have_text("Kernel scale")
        expect(page.locator(".ranking > li")).to_have_text([re.compile("neg float16")])
        expect(page.locator("#ops a")).to_have_text(["deg2rad", "neg"])
        assert list(squares(page)) == ["paddle on Scripted1", "paddle on Scripted2"][:places]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.goto("/kernels/log")
    expect(page.locator(".ranking > li")).to_contain_text("log would run on the host")
    expect(page.locator("#ops a")).to_have_text(["log"])


def test_a_kernel_that_nothing_ran_is_never_green(page, job):
    page.goto("/kernels/topk")
    assert squares(page) == {"paddle on Scripted1": ["no case reached it"]}
    expect(page.get_by_role("link", name=re.compile("Run (it|them)"))).to_have_attribute(
        "href", re.compile(r"/submit\?ops=.*topk")
    )
    page.goto("/kernels/%3Cb%3Eaten::a%2Fb%25")
    expect(page.locator("h1")).to_have_text("Kernel <b>aten::a/b%")
    expect(page.locator("main")).to_contain_text("Nothing is known of it")
    for path in ("/kernels?device=npu", "/kernels?branch=nowhere", "/kernels?project=none"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("nothing is known")
    assert page.goto("/jobs/99/kernels").status == page.goto("/kernels/a%00").status == 404


def test_a_job_lists_the_dtypes_that_only_some_of_its_modes_ran(site, page):
    def verdicts(cell):
        return dict.fromkeys("abc", "unsupported") if cell["mode"] == "static" else {}

    job = site.device().run(verdicts, modes=["eager", "static"])["id"]
    page.goto(f"/jobs/{job}/kernels")
    expect(page.locator("#gaps td")).to_have_text([re.compile("rsqrt float32"), "eager", "static"])
    expect(page.locator("main")).to_contain_text("These results name no kernel")
