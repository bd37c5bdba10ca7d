"""Pairing the results of two jobs."""

from collections.abc import Iterator
from itertools import islice

from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session, aliased

from opfarm_models.queries import cases, results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, Result
from opfarm_ops.vocabulary import Verdict

_BATCH = 500


def pairs(session: Session, baseline: Job, job: Job) -> Iterator[tuple[Result | None, Result]]:
    """The baseline's result and the job's, for each cell in which a case may have changed."""
    ids = iter(_paired_ids(session, baseline, job))
    while batch := list(islice(ids, _BATCH)):
        wanted = [each for pair in batch for each in pair if each]
        found = {result.id: result for result in results.rows_to_review(session, wanted)}
        cases.load_lists(session, found.values())
        # Retention may have taken one since.
        yield from ((found.get(old), found[new]) for old, new in batch if new in found)


def _paired_ids(session: Session, baseline: Job, job: Job) -> list[tuple[int, int]]:
    old, old_cell = aliased(Result), aliased(Cell)
    query = select(func.coalesce(old.id, 0), Result.id).select_from(Result)
    old_cell_id = Result.cell_id
    if baseline.project != job.project:
        same_key = (getattr(old_cell, name) == getattr(Cell, name) for name in CellKey._fields)
        query = query.join(Cell).outerjoin(
            old_cell, and_(old_cell.project == baseline.project, *same_key)
        )
        old_cell_id = old_cell.id
    query = query.outerjoin(old, (old.job_id == baseline.id) & (old.cell_id == old_cell_id))
    query = query.where(Result.job_id == job.id, ~_is_unchanged(old, Result)).order_by(Result.id)
    return [(old_id, new_id) for old_id, new_id in session.execute(query)]


def _is_unchanged(old: type[Result], new: type[Result]) -> ColumnElement[bool]:
    """No case is wrong on either side, and none has lost its kernel."""

    def letters(result: type[Result]) -> ColumnElement[str]:
        return func.coalesce(result.revised_outcomes, result.outcomes)

    is_alike = (old.verdict == new.verdict) & (
        (new.verdict == Verdict.UNSUPPORTED)
        | (letters(new) == letters(old)) & ((letters(new) == "") | (new.case_list == old.case_list))
    )
    return new.verdict.in_([Verdict.PASS, Verdict.UNSUPPORTED]) & (old.id.is_(None) | is_alike)
