import csv
import io
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from opfarm_api.jobs.exports.markdown import code
from tests.support.scripted import ONE_CELL, scripted_farm

HOSTILE = "=cmd|' /C calc'!A0 <img src=x> @all `` ]]> \x1b[31m 算子"
OUTCOMES = {
    "add": {},
    "divide": {"a": "fail"},
    "multiply": {"a": "error"},
    "rsqrt": {"a": "fallback"},
    "subtract": dict.fromkeys("abc", "unsupported"),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with scripted_farm(tmp_path_factory.mktemp("farm")) as api:
        api.device().run(lambda c: OUTCOMES[c["op"]], ops=OUTCOMES, report={"reason": HOSTILE})
        yield api


def test_junit_fails_what_blocks_and_never_passes_what_did_not_run(api):
    suite = ElementTree.fromstring(api.get("/jobs/1/report.xml")).find("testsuite")
    tags = {test.get("classname"): [child.tag for child in test][:-1] for test in suite}
    assert tags == {
        "add": [],
        "divide": ["failure"],
        "multiply": ["error"],
        "rsqrt": ["failure"],
        "subtract": ["skipped"],
    }
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("5211")


def test_junit_of_a_cancelled_job_is_not_green(api):
    job = api.submit("add", **ONE_CELL)
    api.post(f"/jobs/{job}/cancel")
    report = ElementTree.fromstring(api.get(f"/jobs/{job}/report.xml"))
    assert "cancelled" in report.find("*/*/error").get("message")


def test_no_csv_cell_is_a_formula(api):
    text = api.get("/jobs/1/report.csv").removeprefix("\ufeff")
    rows = {row["op"]: row for row in csv.DictReader(io.StringIO(text))}
    assert rows["divide"]["verdict"] == "fail"
    assert rows["rsqrt"]["detail"] == f"'{HOSTILE}"


def test_markdown_has_the_failures_and_the_environment(api):
    html = MarkdownIt().enable("table").render(api.get("/jobs/1/report.md"))
    assert "opfarm job 1: failure" in html
    assert "<code>divide float32 (paddle eager forward) on Scripted1</code>" in html
    for fact in ("host1", "Scripted1", "paddle 1.0"):
        assert f"<td><code>{fact}</code></td>" in html
    assert "<img" not in html


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("`|\\\n @<>[]()*a", min_size=1).filter(str.strip))
def test_any_text_stays_one_code_span_in_one_table_cell(text):
    tokens = MarkdownIt().enable("table").parse(f"| a | b |\n|-|-|\n| {code(text)} | end |")
    cells = [token.children for token in tokens if token.type == "inline"][2:]
    assert [[child.type for child in cell] for cell in cells] == [["code_inline"], ["text"]]
