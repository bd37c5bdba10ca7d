"""Where on the farm some ops have results."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from sqlalchemy import bindparam, func, null, select
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.patterns import Source
from opfarm_models.queries import distinct, projects
from opfarm_models.tables.results import Cell, Latest, Result

_PLACE = (Cell.project, Cell.device_model, Cell.runtime, Cell.environment, Cell.source)


class Whereabouts(NamedTuple):
    project: str
    device: str
    runtime: str
    environment: str
    source: Source
    # None is the project's main line.
    branch: str | None
    # The newest, for cells that are on no branch, as those that only a pull request ran.
    job: int | None


def ops(session: Session) -> list[str]:
    """All that have a cell, in any project."""
    name = distinct.values_of(aliased(Cell).op).c.value
    return list(session.scalars(select(name).where(name.is_not(None))))


def of_ops(session: Session, names: Collection[str]) -> list[Whereabouts]:
    """Main lines come first, then other branches, then jobs."""
    own = Cell.op.in_(bindparam(None, list(names), literal_execute=True))
    main_line = cache(lambda project: projects.branches(session, project, None))
    on_branches = select(Latest.branch, *_PLACE).select_from(Latest).join(Cell).where(own)
    found = set()
    for branch, *place in session.execute(on_branches.distinct()):
        name = None if branch in main_line(place[0]) else branch
        found.add(Whereabouts._make([*place, name, None]))
    newest = select(func.max(Result.job_id)).where(Result.cell_id == Cell.id).scalar_subquery()
    placed = select(Latest.cell_id).join(Cell).where(own)
    on_none = select(*_PLACE, null(), newest).where(own, Cell.id.not_in(placed))
    found |= {each for each in map(Whereabouts._make, session.execute(on_none)) if each.job}
    return sorted(found, key=lambda each: (each.job or 0, each.branch or "", each[: len(_PLACE)]))
