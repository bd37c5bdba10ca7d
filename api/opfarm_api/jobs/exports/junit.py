"""A job as JUnit XML: a test for each cell, which fails where the cell blocks the job.

It follows `junit-10.xsd`, which Jenkins' xUnit plug-in checks a file against.
"""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from opfarm_models.messages.jobs import Conclusion, JobState, JobView
from opfarm_models.messages.results import ResultView
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PROPERTIES = ("op", "dtype", "mode", "check", "verdict")
_TOTALS = {
    "tests": "testcase",
    "failures": "*/failure",
    "errors": "*/error",
    "skipped": "*/skipped",
}


def render(job: JobView, results: Iterable[ResultView]) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"opfarm job {job.id}")
    suite.set("timestamp", job.created_at.isoformat(timespec="seconds"))
    suite.extend([_test(job, result) for result in results])
    looks_green = job.conclusion is not Conclusion.SUCCESS and not _has_problem(suite)
    if looks_green or job.state is JobState.CANCELLED:  # No cell shows how the job ended.
        test = SubElement(suite, "testcase", classname="opfarm", name=f"job {job.id}")
        tag = "failure" if job.conclusion is Conclusion.FAILURE else "error"
        message = job.reason or f"the job is {job.state}"
        SubElement(test, tag, message=message, type=job.conclusion or job.state)
    for total, path in _TOTALS.items():
        suite.set(total, str(len(suite.findall(path))))
    indent(root)
    return _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode", xml_declaration=True))


def _has_problem(suite: Element) -> bool:
    return any(suite.find(path) is not None for path in ("*/failure", "*/error"))


def _test(job: JobView, result: ResultView) -> Element:
    name, seconds = result.full_label, f"{result.seconds:.3f}"
    test = Element("testcase", classname=result.op, name=name, time=seconds)
    if tag := _tag(job, result):
        message = f"{result.verdict}{_excuse(result)}: {result.detail}"
        outcome = SubElement(test, tag, message=message, type=result.verdict)
        outcome.text = "\n\n".join("\n".join(result.lines_of(each)) for each in result.failures)
    # The schema allows no <properties> in a test.
    facts = SubElement(test, "system-out")
    facts.text = "\n".join(f"{name}={getattr(result, name)}" for name in _PROPERTIES)
    return test


def _tag(job: JobView, result: ResultView) -> str | None:
    unreviewed = job.state is not JobState.DONE and result.verdict in KERNEL_FAULTS
    if result.blocking or unreviewed:
        return "failure"
    return {Verdict.PASS: None, Verdict.ERROR: "error"}.get(result.verdict, "skipped")


def _excuse(result: ResultView) -> str:
    if result.known_failure:
        return f" (known failure {result.known_failure})"
    return f" ({result.change})" if result.change else ""
