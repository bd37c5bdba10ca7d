"""Printing for people: colour and rules on a terminal, plain text in a pipe."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNLIMITED_WIDTH = 10_000


def plain(text: object, style: str = "") -> Text:
    """Whatever a user or a kernel wrote stays text: no markup, and no escape sequence."""
    if isinstance(text, datetime):
        text = f"{text.astimezone():%Y-%m-%d %H:%M}"
    return Text(_CONTROL.sub("?", "" if text is None else str(text)), style)


def say(text: object = "", style: str = "") -> None:
    _console().print(plain(text, style), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    console = _console()
    rule = box.SIMPLE_HEAD if console.is_terminal else None
    grid = Table(*header, box=rule, pad_edge=False, show_edge=False, collapse_padding=bool(rule))
    for row in rows:
        grid.add_row(*(value if isinstance(value, Text) else plain(value) for value in row))
    for line in console.render_lines(grid, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text)


def print_json(items: Iterable[BaseModel]) -> None:
    print(json.dumps([item.model_dump(mode="json") for item in items], indent=2))


def listing(items: Iterable[BaseModel], fields: Sequence[str], *, as_json: bool) -> None:
    if as_json:
        print_json(items)
    else:
        rows = ([_one_line(getattr(item, field)) for field in fields] for item in items)
        table([field.replace("_", " ") for field in fields], rows)


def _one_line(value: object) -> object:
    if isinstance(value, str) and "\n" in value.strip():
        return f"{value.strip().splitlines()[0]} ..."
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH, highlight=False)
