"""Reading JUnit XML, as pytest, ctest and gtest write it. Only the file's text is kept whole."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import BinaryIO, NoReturn
from xml.parsers import expat

from opfarm_models.messages.suites import EARLIEST_RUN, MAX_OUTPUT_CHARS, PROPERTIES, TestReport
from opfarm_models.text_files import BadFileError, decode
from opfarm_ops.vocabulary import Verdict

MAX_DEPTH = 100
MAX_TAG_BYTES = 16 * 2**20
_CHUNK_CHARS = 2**18
_MAX_SECONDS = 10**8

_SUITES = ("testsuites", "testsuite")
_OUTCOMES = {
    "failure": Verdict.FAIL,
    "error": Verdict.FAIL,  # In the test or its fixtures. The farm's `error` is the host's fault.
    "flakyFailure": Verdict.FLAKY,
    "flakyError": Verdict.FLAKY,
    "skipped": Verdict.UNSUPPORTED,
}
_STATUSES = {
    **dict.fromkeys(("fail", "failed", "failure", "error"), Verdict.FAIL),
    **dict.fromkeys(("notrun", "disabled", "skipped"), Verdict.UNSUPPORTED),
}
# ctest's whole message, where there is more to say than `Failed`.
_CTEST_MESSAGES = {
    **dict.fromkeys(("SEGFAULT", "ILLEGAL", "NUMERICAL", "OTHER_FAULT"), Verdict.CRASH),
    **dict.fromkeys(("Subprocess aborted", "Bus error"), Verdict.CRASH),
    "Timeout": Verdict.TIMEOUT,
    **dict.fromkeys(("Unable to find executable", "Required Files Missing"), Verdict.ERROR),
}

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
    seconds: float
    properties: dict[str, str]
    status: str
    messages: dict[Verdict, str] = field(default_factory=dict)
    output: str = ""

    def report(self) -> TestReport:
        messages = self.messages or {_STATUSES.get(self.status, Verdict.PASS): ""}
        verdict = Verdict.of_cell(messages)
        return TestReport(
            name=without_colours(self.name),
            verdict=verdict,
            message=without_colours(messages[verdict]),
            output=without_colours(self.output).strip(),
            seconds=self.seconds,
            properties=self.properties,
        )


class JUnitReader:
    """Iterating gives the tests, named `classname::name`, or raises `BadFileError`."""

    def __init__(self, file: BinaryIO) -> None:
        self.started_at: datetime | None = None
        """The first timestamp read so far. One with no zone is taken as UTC."""
        self._file = file
        self._blank_lines = 0
        self._depth = 0
        self._suites: list[tuple[str, dict[str, str]]] = []
        self._test: _OpenTest | None = None
        self._finished: list[TestReport] = []
        # No library reads XML without keeping each element's whole text, so this is expat itself.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.StartElementHandler = self._open
        self._parser.EndElementHandler = self._close
        self._parser.CharacterDataHandler = self._text

    def __iter__(self) -> Iterator[TestReport]:
        text = decode(self._file.read())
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

    def _parse(self, data: bytes, *, is_last: bool) -> None:
        try:
            self._parser.Parse(data, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            advice = "; the file was cut short" if is_last else ""
            self._refuse(f"broken XML at column {error.offset + 1}: {cause}{advice}")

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
            owner = self._test.properties if self._test else self._suites[-1][1]
            owner |= _known({attributes.get("name", ""): attributes.get("value", "")})
        elif self._test and tag in _OUTCOMES:
            message = attributes.get("message", "")[:MAX_OUTPUT_CHARS]
            self._test.messages.setdefault(_CTEST_MESSAGES.get(message, _OUTCOMES[tag]), message)

    def _open_suite(self, attributes: dict[str, str]) -> None:
        inherited = dict(self._suites[-1][1]) if self._suites else {}
        self._suites.append((attributes.get("name", ""), inherited))
        self.started_at = self.started_at or _timestamp(attributes.get("timestamp", ""))

    def _open_test(self, attributes: dict[str, str]) -> None:
        if self._test:
            self._refuse("a <testcase> is inside another")
        if not (name := attributes.get("name", "").strip()):
            self._refuse("a <testcase> has no name")
        suite, inherited = self._suites[-1]
        group = attributes.get("classname", suite).strip()
        # gtest gives a typed test's type, and its older releases give properties, as attributes.
        properties = inherited | _known({"dtype": attributes.get("type_param", ""), **attributes})
        self._test = _OpenTest(
            name=name if group in ("", name) else f"{group}::{name}",
            seconds=_seconds(attributes.get("time", "")),
            properties=properties,
            status=attributes.get("status", "").strip().lower(),
        )

    def _close(self, tag: str) -> None:
        self._depth -= 1
        if tag in _SUITES:
            self._suites.pop()
        elif self._test and tag == "testcase":
            self._finished.append(self._test.report())
            self._test = None
        elif self._test and not self._test.output.endswith("\n"):
            self._text("\n")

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
