"""The table of CANN's error codes and wordings: the built-in one, and a user's additions."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from opfarm_models.text_files import BadFileError, decode

NAMED_CODE = r"E(?:RR\d|[A-Z\d])\d{4}"

_BUILT_IN = Path(__file__).with_suffix(".toml")
_CODE = re.compile(rf"[1-9]\d{{5}}|{NAMED_CODE}", re.ASCII)
_SHORTEST_WORDING = 4


class ErrorClass(StrEnum):
    """Gravest first: one message often holds several codes, of which the gravest is the cause."""

    DEVICE_FAULT = "device_fault"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    UNSUPPORTED = "unsupported"
    SETUP = "setup"
    RESTART = "restart"
    FAIL = "fail"


@dataclass(frozen=True)
class Entry:
    error_class: ErrorClass
    text: str
    is_code: bool


@dataclass(frozen=True)
class ErrorTable:
    entries: Mapping[str, Entry]  # by their folded text

    def matches(self, codes: Collection[str], text: str) -> list[Entry]:
        """Gravest first."""
        folded = _fold(text)
        found = [
            entry
            for key, entry in self.entries.items()
            if (entry.text in codes if entry.is_code else _has_words(folded, key))
        ]
        return sorted(found, key=lambda entry: list(ErrorClass).index(entry.error_class))


@cache
def read_error_table(additions: Path | None = None) -> ErrorTable:
    """An addition replaces a built-in entry of the same text. Raises `BadFileError`."""
    return ErrorTable(_read(_BUILT_IN) | (_read(additions) if additions else {}))


def _fold(text: str) -> str:
    return " ".join(text.casefold().split())


def _has_words(text: str, words: str) -> bool:
    """`UCE ERROR` is not in `reduce error`. The end is open, as in `not implemented for DT_`."""
    return words in text and bool(re.search(rf"(?<![a-z]){re.escape(words)}", text))


def _read(path: Path) -> dict[str, Entry]:
    try:
        return _parse(decode(path.expanduser().read_bytes()))
    except OSError as error:
        raise BadFileError(f"{path}: {error.strerror}") from None
    except BadFileError as error:
        raise BadFileError(f"{path}: {error}") from None


def _parse(source: str) -> dict[str, Entry]:
    source = "\n".join(source.splitlines())
    entries: dict[str, Entry] = {}
    for name, section in _sections(source).items():
        for entry in _entries_of(name, section, source):
            first = entries.setdefault(_fold(entry.text), entry)
            if first.error_class is not entry.error_class:
                problem = f"{entry.text} is in both [{first.error_class}] and [{name}]"
                raise _refusal(source, name, entry.text, problem)
    return entries


def _sections(source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source)
    except tomllib.TOMLDecodeError as error:
        form = 'Write each heading once, and text in straight quotes, as in codes = ["EZ1001"]'
        raise BadFileError(f"{error}. {form}") from None


def _entries_of(name: str, section: Any, source: str) -> Iterator[Entry]:
    if name not in list(ErrorClass) or not isinstance(section, dict):
        classes = ", ".join(f"[{each}]" for each in ErrorClass)
        raise _refusal(source, name, name, f"{name!r} is not one of the headings {classes}")
    for key, values in section.items():
        if key not in ("codes", "wordings"):
            raise _refusal(source, name, key, f"{key!r} is neither `codes` nor `wordings`")
        for value in values if isinstance(values, list) else [values]:
            if problem := _problem_with(value, is_code=key == "codes"):
                raise _refusal(source, name, str(value).strip() or key, problem)
            text = str(value).strip()
            yield Entry(ErrorClass(name), text.upper() if key == "codes" else text, key == "codes")


def _problem_with(value: object, *, is_code: bool) -> str | None:
    looks_like_code = _CODE.fullmatch(str(value).strip().upper())
    if is_code:
        return None if looks_like_code else f'{value!r} is not a code such as 507015 or "EZ1001"'
    if looks_like_code:
        return f"{value!r} belongs in `codes`"
    if not isinstance(value, str) or len(value.strip()) < _SHORTEST_WORDING:
        return f"{value!r} is not a quoted text of at least {_SHORTEST_WORDING} characters"
    return None


def _refusal(source: str, heading: str, culprit: str, problem: str) -> BadFileError:
    """tomllib keeps no positions, so the line is the first from the heading on that has it."""
    lines = [line.partition("#")[0] for line in source.split("\n")]
    opens = re.compile(rf"\W*{re.escape(heading)}\W*(?:[.=].*)?")
    start = next((at for at, line in enumerate(lines) if opens.fullmatch(line)), 0)
    has_it = re.compile(rf"(?<!\w){re.escape(culprit)}(?!\w)", re.IGNORECASE)
    at = next((at for at in range(start, len(lines)) if has_it.search(lines[at])), start)
    return BadFileError(f"line {at + 1}: {problem}")
