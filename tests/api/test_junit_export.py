"""What a job's reports say of how it ended, and that Jenkins would take its JUnit file."""

import csv
import io
from xml.etree import ElementTree

import pytest

from tests.api.suites.test_imports import PYTEST, send
from tests.support.scripted import ONE_CELL, scripted_farm

_OUTCOME = (set(), {"type", "message"}, set())
# What Jenkins' junit-10.xsd asks of each element that we write: the attributes that it must
# have, those that it may have, and the elements that it may hold.
RULES = {
    "testsuites": (set(), {"name", "time", "tests", "failures", "errors"}, {"testsuite"}),
    "testsuite": (
        {"name", "tests", "failures", "errors"},
        {"skipped", "timestamp", "hostname"},
        {"properties", "testcase", "system-out"},
    ),
    "testcase": ({"name"}, {"classname", "time"}, {"failure", "error", "skipped", "system-out"}),
    "system-out": (set(), set(), set()),
    **dict.fromkeys(["failure", "error", "skipped"], _OUTCOME),
}


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with scripted_farm(tmp_path_factory.mktemp("farm")) as api:
        device = api.device()
        verdicts = {"pass": {}, "fail": {"a": "fail"}, "error": {"a": "error"}}
        jobs = {name: device.run(found)["id"] for name, found in verdicts.items()}
        jobs["old failure"] = device.run({"a": "fail"}, baseline=jobs["fail"])["id"]
        jobs["imported"] = send(api, PYTEST).json()["id"]
        jobs["cancelled late"] = api.submit("add", "cumsum", "matmul", level="thorough")
        device.report(device.claim(), {"a": "fail"})
        jobs["cancelled early"] = api.submit("add", **ONE_CELL)
        for name in ("cancelled late", "cancelled early"):
            api.post(f"/jobs/{jobs[name]}/cancel")
        jobs["queued"] = api.submit("add", **ONE_CELL)
        yield api, jobs


def test_every_kind_of_job_follows_jenkins_schema(farm):
    api, jobs = farm
    seen = set()
    for job in jobs.values():
        for element in ElementTree.fromstring(api.get(f"/jobs/{job}/report.xml")).iter():
            required, optional, children = RULES[element.tag]
            assert required <= element.attrib.keys() <= required | optional
            assert {child.tag for child in element} <= children
            seen.add(element.tag)
    assert seen == RULES.keys()


@pytest.mark.parametrize(("name", "has_failed"), [("cancelled early", 0), ("cancelled late", 1)])
def test_every_format_shows_that_a_job_was_cancelled(farm, name, has_failed):
    api, jobs = farm
    xml, table, markdown = (api.get(f"/jobs/{jobs[name]}/report.{s}") for s in ("xml", "csv", "md"))
    report = ElementTree.fromstring(xml)
    assert (report.find("*/*/failure") is not None) == has_failed
    [ending] = report.findall("*/*/error")
    assert ending.attrib == {"type": "cancelled", "message": "cancelled by admin"}
    assert {row["job_state"] for row in csv.DictReader(io.StringIO(table))} == {"cancelled"}
    assert markdown.partition("\n")[0].endswith(": cancelled")


def test_only_a_failure_with_a_script_offers_it(farm):
    api, jobs = farm
    for name, has_script in [("fail", True), ("imported", False)]:
        failure = api.items(f"/jobs/{jobs[name]}/causes")[0]["failure"]
        for page in (f"/jobs/{jobs[name]}/report.xml", f"/failures/{failure}"):
            assert ("opfarm repro" in api.http.get(page).text) == has_script


@pytest.mark.parametrize("verdict", ["pass", "fail"])
def test_another_farm_imports_it_with_each_cells_labels(sqlite_api, verdict):
    def labels(job):
        results = sqlite_api.items(f"/jobs/{job}/results")
        return [[each[name] for name in ("op", "dtype", "mode", "check")] for each in results]

    job = sqlite_api.device().run({"a": verdict})["id"]
    imported = send(sqlite_api, sqlite_api.get(f"/jobs/{job}/report.xml")).json()["id"]
    assert labels(imported) == labels(job)
