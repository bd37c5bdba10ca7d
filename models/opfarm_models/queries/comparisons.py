"""Pairing the results of two jobs."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, func, select
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.reports import QUIET, REMOVED
from opfarm_models.queries import cases, results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, Result
from opfarm_ops.vocabulary import WRONG, Verdict

_BATCH = 500
_Other = aliased(Result)


class Pair(NamedTuple):
    """A job's result, and the baseline's of the same cell if it has one."""

    result: int
    case_list: str
    baseline: int | None
    baseline_case_list: str | None
    # If so, only the lists of cases can differ, and the results need not be read.
    is_quiet: bool


class Unpaired(NamedTuple):
    result: int
    cases: int
    failing: int


def pairs(session: Session, baseline: Job, job: Job) -> list[Pair]:
    """For each of the job's cells that may differ from the baseline's."""
    is_quiet = _is_quiet(_Other, Result)
    has_same_cases = (_Other.case_list == Result.case_list) | (
        Result.verdict == Verdict.UNSUPPORTED
    )
    query = select(Result.id, Result.case_list, _Other.id, _Other.case_list, is_quiet)
    query = _beside(query, job, baseline).where(_Other.id.is_(None) | ~(is_quiet & has_same_cases))
    return [Pair(*row) for row in session.execute(query)]


def unpaired(session: Session, baseline: Job, job: Job) -> list[Unpaired]:
    """The baseline's results in cells that the job lacks."""
    query = _beside(select(Result.id, Result.cases), baseline, job).where(_Other.id.is_(None))
    wrong = session.scalars(query.with_only_columns(Result).where(Result.verdict.in_(WRONG)))
    failing = {result.id: sum(each in WRONG for each in result.verdicts) for result in wrong}
    return [Unpaired(id_, count, failing.get(id_, 0)) for id_, count in session.execute(query)]


def count_cells(session: Session, job: Job) -> int:
    return session.scalars(select(func.count()).where(Result.job_id == job.id)).one()


def read(session: Session, wanted: Sequence[Pair]) -> Iterator[tuple[Result | None, Result]]:
    """The baseline's result and the job's, a batch at a time."""
    left = iter(wanted)
    while batch := list(islice(left, _BATCH)):
        ids = [each for pair in batch for each in (pair.baseline, pair.result) if each]
        found = {result.id: result for result in results.rows_to_review(session, ids)}
        cases.load_lists(session, found.values())
        for pair in batch:
            if pair.result in found:  # Retention may have taken it since.
                yield found.get(pair.baseline or 0), found[pair.result]


def _beside(query: Select[*tuple[Any, ...]], job: Job, other: Job) -> Select[*tuple[Any, ...]]:
    """Over the job's results, each with the other job's of the same cell as `_Other`."""
    query, cell_id = query.select_from(Result), Result.cell_id
    if other.project != job.project:
        cell = aliased(Cell)
        same_key = (getattr(cell, name) == getattr(Cell, name) for name in CellKey._fields)
        query = query.join(Cell).outerjoin(cell, and_(cell.project == other.project, *same_key))
        cell_id = cell.id
    query = query.outerjoin(_Other, (_Other.job_id == other.id) & (_Other.cell_id == cell_id))
    return query.where(Result.job_id == job.id).order_by(Result.id)


def _letters(result: type[Result]) -> ColumnElement[str]:
    return func.coalesce(result.revised_outcomes, result.outcomes)


def _is_quiet(old: type[Result], new: type[Result]) -> ColumnElement[bool]:
    """No case is wrong on either side, and none has lost its kernel."""
    has_same_letters = (_letters(new) == _letters(old)) & (
        (_letters(new) == "") | (new.case_list == old.case_list)
    )
    is_alike = (old.verdict == new.verdict) & (
        (new.verdict == Verdict.UNSUPPORTED) | has_same_letters
    )
    is_right = new.verdict.in_(sorted(QUIET)) & (new.reason != REMOVED)
    return is_right & (old.id.is_(None) | is_alike)
