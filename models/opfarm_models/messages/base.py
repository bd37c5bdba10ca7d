"""The base of every message, and the kinds of text that messages hold."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

MAX_LOG_CHARS = 64_000
MAX_ID = 2**63 - 1


def storable(text: object) -> object:
    """Replace NUL and lone surrogates, which PostgreSQL and UTF-8 refuse, in a program's output."""
    if not isinstance(text, str):
        return text
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _tail(text: object) -> object:
    return storable(text[-MAX_LOG_CHARS:]) if isinstance(text, str) else text


def _folded(text: object) -> object:
    return text.strip().lower() if isinstance(text, str) else text


# For words that mean the same in any case and with stray spaces.
AnyCase = BeforeValidator(_folded)

ONE_LINE = r"^[^\x00-\x1f\x7f]*$"

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=ONE_LINE)
]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000, pattern=ONE_LINE)]
CaseId = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000, pattern=ONE_LINE)
]
Word = Annotated[Name, AnyCase]
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Text = Annotated[str, BeforeValidator(storable)]
Log = Annotated[str, BeforeValidator(_tail)]


class Message(BaseModel):
    """Unknown fields are ignored, so that an older reader keeps working with a newer writer."""

    model_config = ConfigDict(from_attributes=True, allow_inf_nan=False)


class Request(Message):
    """Something a person wrote. A misspelt field is refused, since ignoring it would mislead."""

    model_config = ConfigDict(extra="forbid")
