"""The results that a job is compared with."""

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, aliased, contains_eager

from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import CellKey, Result
from opfarm_ops.vocabulary import Verdict


def newest_result_id(session: Session) -> int:
    return session.scalar(select(func.max(Result.id))) or 0


def of_job(session: Session, job_id: int) -> dict[CellKey, Result]:
    return _by_cell(session, Result.job_id == job_id)


def results_for(session: Session, job: Job) -> dict[CellKey, Result]:
    if isinstance(job.spec.baseline, int):
        return of_job(session, job.spec.baseline)
    own, old = aliased(Result), aliased(Result)
    newest = (
        select(old.id)
        .where(old.cell_id == own.cell_id, old.branch == job.spec.baseline)
        .where(old.id <= job.baseline_until, old.verdict != Verdict.ERROR)
        .order_by(old.ran_at.desc(), old.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    return _by_cell(session, Result.id.in_(select(newest).where(own.job_id == job.id)))


def _by_cell(session: Session, which: ColumnElement[bool]) -> dict[CellKey, Result]:
    query = select(Result).join(Result.cell).options(contains_eager(Result.cell)).where(which)
    return {result.cell.key: result for result in session.scalars(query.order_by(Result.id))}
