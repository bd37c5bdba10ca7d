"""Reading JUnit XML, as pytest, ctest, gtest and Surefire write it. Only its text is kept whole.

Python stores a text at the width of its widest character. So reading a file of 126 MiB takes 254
MiB if it is ASCII, 380 MiB with Chinese, and 1,015 MiB with a byte-order mark and an emoji.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import BinaryIO, NoReturn
from xml.parsers import expat

from opfarm_models.messages.suites import EARLIEST_RUN, MAX_OUTPUT_CHARS, PROPERTIES, TestReport
from opfarm_models.text_files import BadFileError, decode
from opfarm_ops.vocabulary import WRONG, Verdict

MAX_DEPTH = 100
MAX_TAG_BYTES = 16 * 2**20
NEVER_STARTED = "it never started: a set-up failed or skipped it, or the run had stopped"
_ONLY_LISTED = "it was only listed, by --gtest_list_tests"
_CHUNK_CHARS = 2**18
_MAX_SECONDS = 10**8
_MAX_GROUP_CHARS = 500
_NON_ASCII = bytes(range(128, 256))

_SUITES = ("testsuites", "testsuite")
_FAULTS = ("failure", "error")
# The attribute in which a suite may count each of these. Surefire can count a flaky test's too.
_COUNTED_IN = {"flakyFailure": "failures", "flakyError": "errors"}
_OUTCOMES = {
    "failure": Verdict.FAIL,
    "error": Verdict.FAIL,  # In the test or its fixtures. The farm's `error` is the host's fault.
    "flakyFailure": Verdict.FLAKY,
    "flakyError": Verdict.FLAKY,
    "skipped": Verdict.UNSUPPORTED,
}
_STATUSES = {
    **dict.fromkeys(("fail", "failed", "failure", "error"), Verdict.FAIL),
    **dict.fromkeys(("notrun", "disabled", "skipped", "suppressed"), Verdict.UNSUPPORTED),
}
# ctest's whole message, where there is more to say than `Failed`.
_CTEST_FAILURES = {
    **dict.fromkeys(("SEGFAULT", "ILLEGAL", "NUMERICAL", "OTHER_FAULT"), Verdict.CRASH),
    **dict.fromkeys(("Subprocess aborted", "Bus error"), Verdict.CRASH),
    "Timeout": Verdict.TIMEOUT,
    "BAD_COMMAND": Verdict.ERROR,
}
_CTEST_FIXTURE = "Fixture dependency failed"
# Every run of gtest or of pytest gives these names to itself.
_GTEST_ROOT = "AllTests"
_NAMES_OF_ANY_RUN = ("", _GTEST_ROOT, "NonTestSuiteFailure", "pytest")
# Time zero, in any zone. gtest may call a test that it never started skipped, or even completed.
_GTEST_NO_START = re.compile(r"(?:1970-01-01|1969-12-31)T\d\d:\d[05]:00\.000")
_PYTEST_MODULE_FAULT = "collection failure"
_PYTEST_ITSELF = "pytest::internal"
# The farm's own report, whose tests end their output with their properties.
_OWN_SUITE = re.compile(r"opfarm job \d+")
_OWN_PROPERTY = re.compile(r"^ *(\w+)=(.*)", re.MULTILINE)

# XML allows no control character, not even by number. Programs print them all the same.
_ESCAPE = re.compile(r"\x1b|&#(?:0?27|x0{0,2}1[bB]);")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# An escape is spelt out by pytest as #x1B, and by ctest as [NON-XML-CHAR-0x1B].
_COLOUR = re.compile(r"(?:\x1b|#x1B|\[NON-XML-CHAR-0x1B\])\[[0-9;?]*[A-Za-z]")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


@dataclass
class _OpenTest:
    name: str
    attributes: dict[str, str]
    properties: dict[str, str]
    messages: dict[Verdict, str] = field(default_factory=dict)
    output: str = ""

    def add_outcome(self, tag: str, message: str) -> None:
        verdict, given = _OUTCOMES[tag], self.attributes
        is_ctests = given.get("classname") == given.get("name")
        if tag == "failure":
            verdict = _CTEST_FAILURES.get(message, verdict)
        elif tag == "skipped" and is_ctests and given.get("status") == "notrun":
            verdict = _ctest_not_run(message)
        self.messages.setdefault(verdict, message[:MAX_OUTPUT_CHARS])

    def report(self) -> TestReport:
        status, result = (self.attributes.get(n, "").strip().lower() for n in ("status", "result"))
        stated = _STATUSES.get(status) or _STATUSES.get(result, Verdict.PASS)
        messages = self.messages or {stated: ""}
        has_no_start = _GTEST_NO_START.fullmatch(self.attributes.get("timestamp", ""))
        if has_no_start and result in ("completed", "skipped"):
            messages = messages | {Verdict.ERROR: NEVER_STARTED}
        verdict = Verdict.of_cell(messages)
        is_module = messages[verdict] == _PYTEST_MODULE_FAULT
        return TestReport(
            name=without_colours(self.name),
            verdict=verdict,
            is_group=is_module or not self.attributes.get("name", "").strip(),
            message=without_colours(messages[verdict]),
            output=without_colours(self.output).strip(),
            seconds=_seconds(self.attributes.get("time", "")),
            properties=self.properties,
        )


def _ctest_not_run(message: str) -> Verdict:
    """ctest writes `<skipped>` for a test that asked to be, and for one that it could not start."""
    if message.startswith("SKIP_"):
        return Verdict.UNSUPPORTED
    return Verdict.FAIL if message == _CTEST_FIXTURE else Verdict.ERROR


@dataclass
class _OpenSuite:
    name: str
    properties: dict[str, str]
    # Those of its counts of faults that are not zero, until a test shows such a fault.
    unexplained: set[str]


class JUnitReader:
    """Iterating gives the tests, named `classname::name`, or raises `BadFileError`.

    A failure outside any test is given as a test that has the name of its suite.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.started_at: datetime | None = None
        """The first timestamp read so far. One with no zone is taken as UTC."""
        self.cut_short = ""
        """What shows that the run did not come to its end, if anything does."""
        self.groups: set[str] = set()
        """The suites, classes and modules in which a test has run."""
        self._file = file
        self._blank_lines = 0
        self._depth = 0
        self._suites: list[_OpenSuite] = []
        self._first_group = ""
        self._test: _OpenTest | None = None
        self._test_depth = 0
        self._finished: list[TestReport] = []
        # It waits for the end, since the run is named for a test that may come after it.
        self._run_fault: TestReport | None = None
        # No library reads XML without keeping each element's whole text, so this is expat itself.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.StartElementHandler = self._open
        self._parser.EndElementHandler = self._close
        self._parser.CharacterDataHandler = self._text

    def __iter__(self) -> Iterator[TestReport]:
        text = decode(self._file.read().rstrip(_NON_ASCII))  # It may be cut within a character.
        if not (first := re.search(r"\S", text)):
            self._refuse("the file is empty")
        self._blank_lines = text.count("\n", 0, first.start())
        fed = 0
        for chunk in _chunks(text, first.start()):
            data = _CONTROL.sub("", _ESCAPE.sub("#x1B", chunk)).encode(errors="replace")
            self._parse(data, is_last=False)
            fed += len(data)
            if fed - self._parser.CurrentByteIndex > MAX_TAG_BYTES:
                self._refuse(f"a tag or a comment is over {MAX_TAG_BYTES:,} bytes")
            yield from self._finished
            self._finished.clear()
        self._parse(b"", is_last=True)
        yield from self._finished
        if self._run_fault:
            yield self._run_fault.model_copy(update={"name": self._run_name()})

    def _parse(self, data: bytes, *, is_last: bool) -> None:
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            if not (is_last and self._suites):
                cause = expat.ErrorString(error.code)
                self._refuse(f"broken XML at column {error.offset + 1}: {cause}")
            self.cut_short = f"the file breaks off at line {error.lineno + self._blank_lines}"
            if self._test and not WRONG.isdisjoint(self._test.messages):
                self._close_test(self._test)

    def _refuse(self, cause: str) -> NoReturn:
        raise BadFileError(f"line {self._parser.CurrentLineNumber + self._blank_lines}: {cause}")

    def _doctype(self, name: str, system: str | None, public: str | None, subset: bool) -> None:
        if system or subset:
            self._refuse("a DOCTYPE may not define or fetch entities; remove it")

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._refuse(f"elements nest over {MAX_DEPTH} deep")
        if self._depth == 1 and tag not in _SUITES:
            self._refuse(f"this is not JUnit XML: it starts with <{tag[:50]}>, not <testsuites>")
        if tag in _SUITES:
            self._open_suite(attributes)
        elif tag == "testcase":
            self._open_test(attributes)
        elif tag == "property":
            owner = self._test or self._suites[-1]
            owner.properties |= _known({attributes.get("name", ""): attributes.get("value", "")})
        elif tag in _FAULTS and not self._test:
            self._open_test({})
        if self._test and tag in _OUTCOMES:
            self._test.add_outcome(tag, attributes.get("message", ""))
        if tag in _COUNTED_IN:
            for suite in self._suites:
                suite.unexplained.discard(_COUNTED_IN[tag])

    def _open_suite(self, attributes: dict[str, str]) -> None:
        name = attributes.get("name", "").strip()
        inherited = dict(self._suites[-1].properties) if self._suites else {}
        counts = {each: attributes.get(each, "").strip() for each in _COUNTED_IN.values()}
        not_zero = {each for each, count in counts.items() if count.lstrip("0").isdigit()}
        self._suites.append(_OpenSuite(name, inherited, not_zero))
        self.started_at = self.started_at or _timestamp(attributes.get("timestamp", ""))

    def _open_test(self, attributes: dict[str, str]) -> None:
        if self._test:
            self._refuse("a <testcase> is inside another")
        suite, name = self._suites[-1], attributes.get("name", "").strip()
        group = attributes.get("classname", suite.name if name else "").strip()
        # gtest gives a typed test's type, and its older releases give properties, as attributes.
        told = _known({"dtype": attributes.get("type_param", ""), **attributes})
        full_name = "::".join(filter(None, dict.fromkeys([group, name])))
        self._test = _OpenTest(full_name, attributes, suite.properties | told)
        is_gtests = self._suites[0].name == _GTEST_ROOT and "line" in attributes
        if is_gtests and "time" not in attributes:
            self._test.messages[Verdict.ERROR] = _ONLY_LISTED
        self._test_depth = self._depth
        self._first_group = self._first_group or group

    def _close(self, tag: str) -> None:
        if self._test and self._depth == self._test_depth:
            self._close_test(self._test)
        elif self._test and not self._test.output.endswith("\n"):
            self._text("\n")
        if tag in _SUITES:
            self._close_suite(self._suites[-1])
        self._depth -= 1

    def _close_suite(self, suite: _OpenSuite) -> None:
        if suite.unexplained:
            message = "its suite counts a failure or an error, which no test shows"
            self._close_test(_OpenTest("", {}, suite.properties, {Verdict.FAIL: message}))
        self._suites.pop()

    def _close_test(self, test: _OpenTest) -> None:
        self._test = None
        if _OWN_SUITE.fullmatch(self._suites[-1].name):
            test.properties |= _known(dict(_OWN_PROPERTY.findall(test.output)))
        report = test.report()
        if report.verdict not in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.FLAKY):
            for suite in self._suites:
                suite.unexplained.clear()
        if report.name == _PYTEST_ITSELF:
            self.cut_short = "pytest had an internal error"
        elif report.name:
            self._finished.append(report)
            if report.verdict not in (Verdict.UNSUPPORTED, Verdict.ERROR):
                self._note_groups(report.name)
        elif report.verdict is Verdict.PASS:  # What pytest writes for a test that was interrupted.
            self.cut_short = "a test has no name and no outcome"
        elif (suite_name := self._suites[-1].name) not in _NAMES_OF_ANY_RUN:
            self._finished.append(report.model_copy(update={"name": suite_name}))
        else:
            self._run_fault = self._run_fault.merged(report) if self._run_fault else report

    def _run_name(self) -> str:
        """Only its first class tells one program's run from another's."""
        return f"the run of {self._first_group or 'the tests'}"

    def _note_groups(self, test_name: str) -> None:
        group = test_name.partition("::")[0] if "::" in test_name else ""
        self.groups |= {self._run_name(), *(suite.name for suite in self._suites)}
        while group:
            self.groups.add(group)
            group = group[:_MAX_GROUP_CHARS].rpartition(".")[0]

    def _text(self, text: str) -> None:
        if self._test:
            self._test.output = (self._test.output + text)[-MAX_OUTPUT_CHARS:]


def _chunks(text: str, start: int) -> Iterator[str]:
    """Each runs on over the letters that follow it, so that no `&#27;` is cut in two."""
    pattern = re.compile(rf".{{1,{_CHUNK_CHARS}}}[#\w;]{{0,6}}", re.DOTALL)
    return (chunk[0] for chunk in pattern.finditer(text, start))


def _known(properties: dict[str, str]) -> dict[str, str]:
    tidy = {name.strip().lower(): value.strip()[:200] for name, value in properties.items()}
    return {name: tidy[name] for name in PROPERTIES if tidy.get(name)}


def _seconds(text: str) -> float:
    """A duration only orders files, so one that can't be read costs no verdict."""
    with suppress(ValueError):
        seconds = float(text.replace(",", "" if "." in text else "."))
        if 0 <= seconds < _MAX_SECONDS:
            return seconds
    return 0


def _timestamp(text: str) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment >= EARLIEST_RUN:
            return moment
    return None
