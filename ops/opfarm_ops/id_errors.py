"""A mistake in a case id, shown with a caret under its place."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

# How much of a long id is shown on each side of the mistake's start.
_BEFORE, _AFTER = 40, 50


class CaseIdError(ValueError):
    """`place` is the stretch of `text` that is wrong. It is empty where something is missing."""

    def __init__(self, problem: str, text: str, place: range) -> None:
        super().__init__(problem, text, place)
        self.problem, self.text, self.place = problem, text, place

    @property
    def column(self) -> int:
        """In characters, from 1."""
        return self.place.start + 1

    def __str__(self) -> str:
        start, stop, text = self.place.start, self.place.stop, self.text
        is_short = len(text) <= _BEFORE + _AFTER
        first, last = (0, len(text)) if is_short else (max(start - _BEFORE, 0), start + _AFTER)
        before = "..." * (first > 0) + _printable(text[first:start])
        rest = _printable(text[start:last]) + "..." * (last < len(text))
        carets = "^" * max(_width(_printable(text[start : min(stop, last)])), 1)
        return f"{self.problem}\n  {before}{rest}\n  {' ' * _width(before)}{carets}"


def nearest(typed: str, names: Iterable[str]) -> str | None:
    """The name that was probably meant."""
    by_lower = {name.lower(): name for name in names}
    return next(map(by_lower.get, get_close_matches(typed[:100].lower(), by_lower, n=1)), None)


def advice(typed: str, names: Iterable[str], otherwise: str) -> str:
    return f"did you mean {near}?" if (near := nearest(typed, names)) else otherwise


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text)


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
