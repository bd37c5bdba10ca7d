"""Phrases for people: counts, and what was wrong with a field."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from opfarm_models.messages.base import ONE_LINE
from opfarm_models.messages.pages import FieldError

_MAX_CHARS = 400
_PATTERNS = {
    **dict.fromkeys(("commit", "good", "bad"), "must be 7 to 64 hex digits"),
    "project": "must be letters, digits, dots, dashes and underscores",
    "link": "must be an http:// or https:// URL",
    "cursor": "is not from this farm; follow the `next` of the page before",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_environment(name: str) -> str:
    """To follow a device's name. The usual environment goes without saying."""
    return "" if name in ("", "default") else f" in {name}"


def near_names(typed: str, names: Iterable[str]) -> str:
    """Advice on a name that is none of `names`."""
    known = sorted(names)
    if near := difflib.get_close_matches(typed[:200], known):
        return f"did you mean {', '.join(near)}?"
    return f"use one of {', '.join(known[:20])}{', ...' * (len(known) > 20)}"


def field_error(error: Mapping[str, Any]) -> FieldError:
    """Reword one of pydantic's errors. The input is never echoed whole: it may be a secret."""
    field = ".".join(map(str, error["loc"]))
    message = error["msg"].removeprefix("Value error, ")
    match error["type"]:
        case "json_invalid":
            field, message = "body", f"not JSON: {error['ctx']['error']} at character {field}"
        case "model_attributes_type" if isinstance(error["input"], bytes):
            message = "send JSON, with `Content-Type: application/json`"
        case "extra_forbidden":
            message = "there is no such field"
        case "string_too_short" if error["ctx"]["min_length"] == 1:
            message = "must not be empty"
        case "int_parsing":
            message = "must be a whole number, in the digits 0 to 9"
        case "string_pattern_mismatch" if error["ctx"]["pattern"] == ONE_LINE:
            message = "must be one line, with no control characters"
        case "string_pattern_mismatch":
            message = _PATTERNS.get(field.rpartition(".")[2], message)
    return FieldError(field=field[:_MAX_CHARS], message=message[:_MAX_CHARS])
