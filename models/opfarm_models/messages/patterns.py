"""Patterns that pick cells, for `require` and for known failures."""

import re
from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Any, Protocol

from pydantic import Field, field_validator, model_validator

from opfarm_models.messages.base import Line, Request
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.reports import UNKNOWN
from opfarm_ops.vocabulary import DType

ANY = "*"
_ID_SEPARATOR = re.compile(r"(?:\.py\b|[:./\\])+")
Glob = Annotated[Line, Field(min_length=1)]


class Source(StrEnum):
    """Who judged a result. Only `farm` results are known to have run on their device."""

    FARM = "farm"
    SUITE = "suite"
    IMPORT = "import"


class CellLike(Protocol):
    @property
    def source(self) -> Source: ...
    @property
    def variant(self) -> str: ...
    @property
    def device_kind(self) -> str: ...
    @property
    def device_model(self) -> str: ...


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text


def glob_matches(pattern: str, text: str) -> bool:
    """`*` and `?` are wildcards. Brackets are plain text, as test ids are full of them."""
    return pattern == ANY or fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))


def path_matches(path: str, globs: Iterable[str]) -> bool:
    """`*` crosses folders. `docs/` is all of a folder, and a glob with no `/` may be a name."""
    name = path.rpartition("/")[2]
    for text in globs:
        glob = text.replace("\\", "/").removeprefix("./").lstrip("/")
        glob += "*" if glob.endswith("/") else ""
        if glob_matches(glob, path) or glob_matches(glob.replace("**/", ""), path):
            return True
        if "/" not in text and glob_matches(glob, name):
            return True
    return False


def id_parts(test_id: str) -> str:
    """`ut/test_a.py::Test` is `/ut/test_a/Test/`."""
    return _ID_SEPARATOR.sub("/", f"/{test_id}/")


def names_test(pattern: str, test_id: str) -> bool:
    """Whether it is whole parts of the id: a folder, a file, a class, a test, or a run of them."""
    wanted, parts = id_parts(pattern), id_parts(test_id)
    return glob_matches(f"*{wanted}*", parts) or glob_matches(f"*{wanted[:-1]}[*", parts)


def dtype_name(text: str) -> str:
    """The dtype of a cell, as people type it."""
    return UNKNOWN if text.strip().lower() == UNKNOWN else DType.parse(text).value


class CellPattern(Request):
    """Each field is a glob. As text: `rsqrt`, `rsqrt:fp16`, or `op=conv*,device=npu`."""

    op: Glob = ANY
    dtype: Glob = ANY
    variant: Glob = ANY
    runtime: Glob = ANY
    mode: Glob = ANY
    check: Glob = ANY
    device: Glob = Field(default=ANY, description="A kind or a model")
    environment: Glob = ANY
    source: Glob = ANY
    test: Glob = Field(default=ANY, description="A file, class or test of a suite or an import")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if "=" not in value:
            return dict(zip(("op", "dtype"), value.split(":", 1), strict=False))
        pairs = (part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", value))
        globs = {field.strip(): glob for field, _, glob in pairs}
        if unknown := [field for field in globs if field not in cls.model_fields]:
            advice = near_names(unknown[0], cls.model_fields)
            raise ValueError(f"a pattern has no field {unknown[0][:50]!r}; {advice}")
        return globs

    @field_validator("dtype")
    @classmethod
    def _canonical_dtype(cls, text: str) -> str:
        return text if is_glob(text) else dtype_name(text)

    def matches(self, cell: CellLike) -> bool:
        globs = vars(self).copy()
        device, test = globs.pop("device"), globs.pop("test")
        if test != ANY and (cell.source is Source.FARM or not names_test(test, cell.variant)):
            return False
        return all(glob_matches(glob, getattr(cell, field)) for field, glob in globs.items()) and (
            glob_matches(device, cell.device_kind) or glob_matches(device, cell.device_model)
        )

    def __str__(self) -> str:
        return (
            ",".join(f"{field}={glob}" for field, glob in vars(self).items() if glob != ANY) or ANY
        )
