"""Reading a list of disabled tests: one name a line.

It reads all 131 versions of the NPU lists in PaddleCustomDevice's history as they stand.
"""

import re
from pathlib import Path

from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.text_files import read_text
from opfarm_models.messages.known_failures import DisabledTest
from opfarm_models.text_files import BadFileError

_MAX_FILE_BYTES = 2**19
# PaddleCustomDevice's lists begin with a line such as `disable_ut_npu`, which is no test.
_HEADER = re.compile(r"disable_ut(_\w+)?", re.IGNORECASE)
# A list that feeds `ctest -E` or a script has anchors, bars, quotes or commas round its names.
_LINE = re.compile(
    r"""["'^]* (?P<name> [\w*?.][\w*?./:\\<>+-]* (?:\[.*?\])? )
        [\s"'$|,;，\\]* (?:\#(?P<note>.*))?""",
    re.VERBOSE,
)


def read(path: Path) -> list[DisabledTest]:
    lines = enumerate(map(str.strip, read_text(path, _MAX_FILE_BYTES).splitlines()), start=1)
    try:
        tests = [_test(number, line) for number, line in lines if line and line[0] != "#"]
    except BadFileError as error:
        raise CommandError(f"{path}: {error}", Exit.USAGE) from None
    return _each_once([test for test in tests if not _HEADER.fullmatch(test.name)])


def _each_once(tests: list[DisabledTest]) -> list[DisabledTest]:
    """A file may be named with and without its `.py`. Its first remark is kept."""
    by_name: dict[str, DisabledTest] = {}
    for test in tests:
        first = by_name.setdefault(test.name.removesuffix(".py"), test)
        first.reason = first.reason or test.reason
    return list(by_name.values())


def _test(number: int, line: str) -> DisabledTest:
    found = _LINE.fullmatch(" ".join(line.split())) if len(line) <= 1000 else None
    if not found or not re.search(r"\w", found["name"]):
        cause = f"{line[:80]!r} is not one test's name; a remark needs a #"
        raise BadFileError(f"line {number}: {cause}")
    return DisabledTest(name=found["name"], reason=found["note"] or "")
