"""Files of case ids, one a line. In a trace, the comments say how often each call was made.

# opfarm trace 1: paddle 3.3.1
# calls: 53
conv2d:float32(x=normal[1,64,56,56],weight=normal[64,64,3,3],padding=1)
# calls: 3, not expressed: paddle.foo(x=float32[2,3]) -- the catalog has no op foo
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from opfarm_cli.exits import CommandError, Exit, problems_of
from opfarm_cli.text_files import read_text
from opfarm_models.messages.traces import MAX_CALL_COUNT, Trace, TracedCall, UnexpressedCall
from opfarm_models.text_files import BadFileError

FORMAT = 1
MAX_BYTES = 2**23
_FIRST_LINE = f"# opfarm trace {FORMAT}: RUNTIME VERSION"
_HEADER_START = re.compile(r"(?=#\s*opfarm\s+trace\s+\d+\s*[:：])", re.IGNORECASE)
_HEADER = re.compile(r"opfarm\s+trace\s+(\d{1,9})\s*[:：]\s*(\S*)(.*)", re.IGNORECASE)
_COUNT_START = re.compile(r"calls\s*[:：]", re.IGNORECASE)
_COUNT = re.compile(
    r"calls\s*[:：]\s*(\d{1,3}(?:[,_]\d{3}){1,6}|\d{1,20})\s*"
    r"(?:[,，]\s*not\s+expressed\s*[:：](.*)|#.*)?",
    re.IGNORECASE,
)
_BEFORE_COMMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|[^#])*""")
_LIKE_AN_ID = re.compile(r"\w+:\w+(:\w+)?\(")


@dataclass
class CaseFile:
    """`lines` has every id, with its first line. `plain` has those that are in no trace."""

    lines: dict[str, int]
    plain: list[str]
    traces: list[Trace]


def text_of(trace: Trace) -> str:
    lines = [f"# opfarm trace {FORMAT}: {trace.runtime} {trace.version}".strip()]
    for traced in trace.calls:
        lines += [f"# calls: {traced.count}", traced.case]
    for other in trace.unexpressed:
        call = other.call.replace(" -- ", " - - ")
        lines.append(f"# calls: {other.count}, not expressed: {call} -- {other.reason}".strip())
    return "\n".join(lines) + "\n"


def read(path: Path) -> CaseFile:
    """A trace is named after its file. Joined traces of one runtime are read as one."""
    reader = _Reader()
    for number, line in _lines_of(path):
        try:
            reader.take(number, line)
        except BadFileError as error:
            raise CommandError(f"{path}, line {number}: {error}", Exit.USAGE) from None
    traces = []
    for runtime, tally in reader.tallies.items():
        name = path.stem if len(reader.tallies) == 1 else f"{path.stem}-{runtime}"
        try:
            traces.append(tally.trace(name, runtime))
        except ValidationError as error:
            problem = problems_of(error)[0]
            raise CommandError(f"{path}: {problem.field}: {problem.message}", Exit.USAGE) from None
    return CaseFile(reader.lines, list(reader.plain), traces)


def _lines_of(path: Path) -> Iterator[tuple[int, str]]:
    text = read_text(path, MAX_BYTES)
    # Joined files keep their byte order marks, and the first may lack its last line break.
    text = text.replace("\ufeff", "").replace("\N{NO-BREAK SPACE}", " ")
    for number, line in enumerate(text.splitlines(), 1):
        yield from ((number, part.strip()) for part in _HEADER_START.split(line))


@dataclass
class _Tally:
    versions: dict[str, None] = field(default_factory=dict)
    calls: Counter[str] = field(default_factory=Counter)
    unexpressed: Counter[tuple[str, str]] = field(default_factory=Counter)

    def trace(self, name: str, runtime: str) -> Trace:
        return Trace(
            name=name,
            runtime=runtime,
            version=", ".join(filter(None, self.versions)),
            calls=[TracedCall(case=case, count=count) for case, count in self.calls.items()],
            unexpressed=[
                UnexpressedCall(call=call, count=count, reason=reason)
                for (call, reason), count in self.unexpressed.items()
            ],
        )


class _Reader:
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self.plain: dict[str, None] = {}
        self.tallies: dict[str, _Tally] = {}
        self._tally: _Tally | None = None
        self._count = 1  # of the next id

    def take(self, number: int, line: str) -> None:
        case = next(_BEFORE_COMMENT.finditer(line))[0]
        self._take_comment(line[len(case) :].lstrip("#").strip(), is_alone=not case)
        if not (case := case.strip()):
            return
        if not case.isprintable():
            raise BadFileError("an id holds no tab, colour code or other control character")
        self.lines.setdefault(case, number)
        if self._tally is None:
            self.plain[case] = None
        else:
            self._tally.calls[case] += self._count
        self._count = 1

    def _take_comment(self, comment: str, *, is_alone: bool) -> None:
        if header := _HEADER.fullmatch(comment):
            self._take_header(int(header[1]), header[2].lower(), header[3].strip())
        elif _COUNT_START.match(comment):
            self._take_count(comment)
        elif is_alone and _LIKE_AN_ID.match(comment):
            self._count = 1  # The id that it counted is commented out.

    def _take_header(self, format_number: int, runtime: str, version: str) -> None:
        if format_number > FORMAT:
            raise BadFileError(
                f"this trace has format {format_number}, and this opfarm reads format {FORMAT};"
                " upgrade opfarm, or trace the program again with this one"
            )
        if not runtime:
            raise BadFileError(f"it names no runtime; write `{_FIRST_LINE}`")
        self._tally, self._count = self.tallies.setdefault(runtime, _Tally()), 1
        self._tally.versions[version] = None

    def _take_count(self, comment: str) -> None:
        parts = _COUNT.fullmatch(comment)
        if self._tally is None:
            if parts:
                raise BadFileError(f"it counts calls, but no line `{_FIRST_LINE}` comes before it")
            return
        count = int(parts[1].replace(",", "")) if parts else 0
        if not parts or not 1 <= count <= MAX_CALL_COUNT:
            raise BadFileError(
                f"cannot read {comment[:80]!r}; write a whole number from 1 to"
                f" {MAX_CALL_COUNT:,}, as in `# calls: 53`"
            )
        if parts[2] is None:
            self._count = count
            return
        call, _, reason = f"{parts[2]} ".partition(" -- ")
        self._tally.unexpressed[call.strip(), reason.strip()] += count
        self._count = 1
