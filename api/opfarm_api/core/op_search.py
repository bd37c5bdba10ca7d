"""Saying where the ops are that a search did not find in a view."""

from collections.abc import Collection
from dataclasses import dataclass

from opfarm_api.core import op_names
from opfarm_models.database import Session
from opfarm_models.messages.patterns import is_glob
from opfarm_models.queries import whereabouts
from opfarm_models.queries.whereabouts import Whereabouts
from opfarm_ops.catalog import Catalog, UnknownOpError


@dataclass(frozen=True)
class Absence:
    """With neither `places` nor a `problem`, the ops have never run."""

    ops: list[str]
    places: list[Whereabouts]
    problem: str = ""


def absence(
    catalog: Catalog, session: Session, shown: Collection[str], op: str | None, search: str
) -> Absence | None:
    """None if what was asked for is among the ops that are shown."""
    words = [word for word in op_names.words_of(search) if not is_glob(word)]
    named = op_names.expand_known(catalog, words)
    if op:
        missing = [] if op in shown else [op]
    elif shown:
        # A search for `add` may show `addmm`, while `add` itself is somewhere else.
        missing = [name for name in named if name not in shown]
    elif search:
        known = {*catalog.ops, *whereabouts.ops(session)}
        found = filter(op_names.search(catalog, search), known)
        if not (missing := sorted(found, key=lambda name: (name not in named, name))):
            return Absence([], [], _why_unknown(catalog, search))
    else:
        missing = []
    return Absence(missing, whereabouts.of_ops(session, missing)) if missing else None


def _why_unknown(catalog: Catalog, text: str) -> str:
    try:
        catalog.resolve(text)
    except UnknownOpError as error:
        return str(error)
    return f"unknown op {text!r}"
