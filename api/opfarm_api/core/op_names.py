"""Turning what people type for an op into its name in the catalog."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from typing import TypeVar

from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.database import Session
from opfarm_models.messages.accuracy import AccuracyPolicy
from opfarm_models.messages.filters import OpFilter
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.patterns import ANY, CellPattern, Source, glob_matches, is_glob
from opfarm_models.queries import history
from opfarm_ops.catalog import OWN_FAMILY, Catalog, UnknownOpError
from opfarm_ops.vocabulary import DType

AnyFilter = TypeVar("AnyFilter", bound=OpFilter)


def expand(catalog: Catalog, asked: Sequence[str], field: str = "ops") -> list[str]:
    """The catalog's names for these names, aliases and globs."""
    names: list[str] = []
    for text in asked:
        if text.startswith(OWN):
            names += _own(catalog, text.removeprefix(OWN), field)
        elif not is_glob(text):
            try:
                names.append(catalog.resolve(text).name)
            except UnknownOpError as error:
                raise InvalidRequestError(str(error), field) from None
        elif matched := [name for name in catalog.ops if glob_matches(text, name)]:
            names += matched
        else:
            raise InvalidRequestError(f"no op matches {text!r}; `opfarm ops` lists them", field)
    return list(dict.fromkeys(names))


def _own(catalog: Catalog, text: str, field: str) -> list[str]:
    """A glob may match none, since a commit may have none."""
    own = [op.name for op in catalog.ops.values() if op.family == OWN_FAMILY]
    if is_glob(text):
        return [name for name in own if glob_matches(text, name)]
    with suppress(UnknownOpError):
        if (name := catalog.resolve(text).name) in own:
            return [name]
    advice = near_names(text, own) if own else "it has none"
    raise InvalidRequestError(f"the job has no op {text!r} of its own; {advice}", field)


def expand_known(catalog: Catalog, asked: Sequence[str]) -> list[str]:
    """`expand`, which passes over what the catalog lacks."""
    names: list[str] = []
    for text in asked:
        # An unknown name's error would look for near ones, which takes milliseconds for each.
        if is_glob(text) or text.startswith(OWN) or catalog.find(text):
            with suppress(InvalidRequestError):
                names += expand(catalog, [text])
    return list(dict.fromkeys(names))


def own_patterns(catalog: Catalog, asked: Sequence[str]) -> list[str]:
    """Those that may pick a job's own ops: each glob, and each name that the catalog lacks."""
    texts = dict.fromkeys(asked)  # Thousands of cases may name one op.
    open_ended = (text for text in texts if is_glob(text) or not expand_known(catalog, [text]))
    return list(dict.fromkeys(OWN + text.removeprefix(OWN) for text in open_ended))


def of_case(case_id: str) -> str:
    return case_id.partition(":")[0].strip()


def in_patterns(
    catalog: Catalog, required: list[CellPattern], *, has_other_ops: bool = False
) -> list[CellPattern]:
    """Follow aliases, and refuse a misspelt op, which would require nothing."""

    def named(pattern: CellPattern) -> CellPattern:
        if is_glob(pattern.op):
            return pattern
        try:
            return pattern.model_copy(update={"op": catalog.resolve(pattern.op).name})
        except UnknownOpError as error:
            if has_other_ops or pattern.test != ANY or pattern.source not in (ANY, Source.FARM):
                return pattern  # A project's own tests and declarations have ops of their own.
            raise InvalidRequestError(str(error), "require") from None

    return [named(pattern) for pattern in required]


def in_accuracy(
    catalog: Catalog,
    policy: AccuracyPolicy,
    field: str = "accuracy",
    *,
    has_other_ops: bool = False,
) -> AccuracyPolicy:
    """Follow aliases, and refuse a row that could never apply."""
    if not isinstance(policy, list):
        return policy
    rows, taken = [], set[tuple[str, DType]]()
    for number, row in enumerate(policy):
        if has_other_ops and not expand_known(catalog, [row.op]):
            rows.append(row)
            continue
        ops = expand(catalog, [row.op], f"{field}.{number}.op")
        cells = set(product(ops, (dtype for dtype in DType if glob_matches(row.dtype, dtype))))
        if cells <= taken:
            problem = "earlier rows match all that this one does, and the first match decides"
            raise InvalidRequestError(f"{problem}; move it up", f"{field}.{number}")
        taken |= cells
        rows.append(row if is_glob(row.op) else row.model_copy(update={"op": ops[0]}))
    return rows


def in_filter(catalog: Catalog, session: Session, wanted: AnyFilter) -> AnyFilter:
    """Follow an alias. A name outside the catalog is fine if a suite or an import has used it."""
    if not wanted.op or history.has_op(session, wanted.op):
        return wanted
    try:
        return wanted.model_copy(update={"op": catalog.resolve(wanted.op).name})
    except UnknownOpError as error:
        raise InvalidRequestError(str(error), "op") from None


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\s,\N{FULLWIDTH COMMA}]+", text.casefold())


def search(catalog: Catalog, text: str) -> Callable[[str], bool]:
    """Whether any word is a spelling of an op, a glob for it, or part of its names or family."""
    words = words_of(text)
    named = set(expand_known(catalog, [text, *words])) if words else set()

    def finds(op: str) -> bool:
        known = catalog.ops.get(op)
        names = " ".join([op, *known.aliases, known.family] if known else [op]).casefold()
        return op in named or any(word in names for word in words)

    return finds if words else lambda op: True
