"""Runs that went wrong outside their tests, or did not come to their end."""

import io

import pytest

from opfarm_models.junit import JUnitReader
from opfarm_models.text_files import BadFileError

PASSED = "<testcase classname='Abs' name='a'/>"
NO_START = "timestamp='1970-01-01T08:00:00.000' status='run'"


def read(content):
    reader = JUnitReader(io.BytesIO(content.encode() if isinstance(content, str) else content))
    return {test.name: test.verdict for test in reader}, reader.cut_short


def after_a_pass(rest):
    return f"<testsuites><testsuite name='Abs'>{PASSED}</testsuite>{rest}</testsuites>"


def in_suite(content, name="Cast", counts=""):
    return after_a_pass(f"<testsuite name='{name}' {counts}>{content}</testsuite>")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (in_suite("<error message='no device'>trace</error>"), "Cast"),
        (in_suite("<failure/>", name=""), "the run of Abs"),
        (after_a_pass("<error/>"), "the run of Abs"),
        (in_suite("", counts="errors='1'"), "Cast"),
        (in_suite("<testcase name='' classname=''><failure/></testcase>"), "Cast"),
        (in_suite("<testcase name='' classname='CastTest'><error/></testcase>"), "CastTest"),
        (
            in_suite("<testcase name=''><failure/></testcase>", name="NonTestSuiteFailure"),
            "the run of Abs",
        ),
    ],
)
def test_a_failure_outside_any_test_is_its_suites(content, name):
    assert read(content) == ({"Abs::a": "pass", name: "fail"}, "")


def test_a_suites_own_error_keeps_its_message_and_text():
    content = in_suite("<error message='no device'>trace</error><system-out>more</system-out>")
    *_, fault = JUnitReader(io.BytesIO(content.encode()))
    assert (fault.message, fault.output) == ("no device", "trace")


def test_a_counted_failure_that_a_flaky_test_shows_is_not_counted_again():
    flaky = "<testcase name='b'><flakyFailure/></testcase>"
    assert read(in_suite(flaky, counts="failures='1'"))[0] == {"Abs::a": "pass", "Cast::b": "flaky"}
    assert read(in_suite(flaky, counts="errors='1'"))[0]["Cast"] == "fail"


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("SKIP_RETURN_CODE=7", "unsupported"),
        ("SKIP_REGULAR_EXPRESSION_MATCHED", "unsupported"),
        ("Fixture dependency failed", "fail"),
        ("Failed to change working directory", "error"),
        ("Missing Configuration", "error"),
        ("Insufficient resources", "error"),
    ],
)
def test_ctest_skips_only_a_test_that_asked_for_it(message, verdict):
    test = f"<testcase name='b' classname='b' status='notrun'><skipped message='{message}'/>"
    assert read(in_suite(f"{test}</testcase>"))[0]["b"] == verdict


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        (f"{NO_START} result='skipped'><skipped/>", "error"),
        (f"{NO_START} result='completed'>", "error"),
        ("timestamp='1970-01-01T00:00:00.000' status='notrun' result='suppressed'>", "unsupported"),
        ("timestamp='1970-01-01T00:03:27.120' status='run' result='completed'>", "pass"),
        ("status='run' result='skipped'>", "unsupported"),
        ("status='run' result='suppressed'>", "unsupported"),
        ("><skipped message='Timeout'/>", "unsupported"),
    ],
)
def test_a_test_that_gtest_never_started_is_neither_passed_nor_skipped(test, verdict):
    assert read(in_suite(f"<testcase name='b' {test}</testcase>"))[0]["Cast::b"] == verdict


@pytest.mark.parametrize(
    ("test", "sign"),
    [
        ("<testcase time='0.000'/>", "no name"),
        ("<testcase classname='pytest' name='internal'><error/></testcase>", "internal error"),
    ],
)
def test_a_pytest_that_was_stopped_keeps_what_finished(test, sign):
    verdicts, cut_short = read(in_suite(test, name="pytest"))
    assert (verdicts, sign in cut_short) == ({"Abs::a": "pass"}, True)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_file_that_is_cut_anywhere_keeps_what_finished_and_gains_no_pass(encoding):
    failed = "<testcase name='错'><system-out>出</system-out><failure><![CDATA[误]]></failure>"
    whole = in_suite(f"{failed}</testcase>", counts="failures='1'").encode(encoding)
    ends = {"Abs::a": whole.index(b"/>") + 2, "Cast::错": whole.index(b"<![")}
    verdicts = {"Abs::a": "pass", "Cast::错": "fail"}
    for size in range(len("<testsuites>"), len(whole)):
        kept = {name: verdicts[name] for name, end in ends.items() if end <= size}
        assert read(whole[:size]) == (kept, "the file breaks off at line 1")
    with pytest.raises(BadFileError, match="broken XML"):
        read(whole + b"<")
