"""Keeping the overviews of jobs, and the queue of those to be made."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, and_, delete, exists, func, select
from sqlalchemy.orm import Session

from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.overviews import OverviewPart, OverviewRequest, Relabeling
from opfarm_models.tables.results import Result

# A smaller job is added up quickly enough for each reader.
FEWEST_CELLS = 200

_RELABELINGS_OF_JOB = (
    select(func.count())
    .where(Relabeling.project == Job.project, Relabeling.source == Job.source)
    .correlate(Job)
    .scalar_subquery()
)


def request(session: Session, job: Job) -> None:
    """For a job that has ended."""
    if sum(job.summary.counts.values()) >= FEWEST_CELLS:
        session.add(OverviewRequest(job_id=job.id))


def newest_request(session: Session) -> int | None:
    return session.scalar(select(func.max(OverviewRequest.job_id)))


def newest_without(session: Session, code: str, before: int | None) -> int | None:
    """The id of a large job that has ended, and has no current overview."""
    enough = select(Result.id).where(Result.job_id == Job.id).offset(FEWEST_CELLS - 1).limit(1)
    has_one = exists().where(_is_current(code))
    query = select(Job.id).where(~jobs.IS_ACTIVE, ~has_one, enough.scalar_subquery().is_not(None))
    if before:
        query = query.where(Job.id < before)
    return session.scalar(query.order_by(Job.id.desc()).limit(1))


def note_relabeling(session: Session, job: Job) -> None:
    session.add(Relabeling(project=job.project, source=job.source))


def relabelings_of_job(session: Session, job_id: int) -> int:
    return session.scalar(select(_RELABELINGS_OF_JOB).select_from(Job).filter_by(id=job_id)) or 0


def all_relabelings(session: Session) -> int:
    return session.scalars(select(func.count(Relabeling.id))).one()


def keep(
    session: Session, job_id: int, parts: Mapping[str, str], *, code: str, relabelings: int
) -> None:
    """In place of any earlier overview. Does nothing if the job has been pruned."""
    if session.scalar(select(Job.id).filter_by(id=job_id).with_for_update()):
        session.execute(delete(OverviewRequest).filter_by(job_id=job_id))
        session.execute(delete(OverviewPart).filter_by(job_id=job_id))
        session.add_all(
            OverviewPart(job_id=job_id, name=name, code=code, relabelings=relabelings, json=json)
            for name, json in parts.items()
        )


def part(session: Session, job_id: int, name: str, code: str) -> str | None:
    query = select(OverviewPart.json).filter_by(job_id=job_id, name=name)
    return session.scalar(query.join(Job, _is_current(code)))


def _is_current(code: str) -> ColumnElement[bool]:
    return and_(
        OverviewPart.job_id == Job.id,
        OverviewPart.code == code,
        OverviewPart.relabelings == _RELABELINGS_OF_JOB,
    )
