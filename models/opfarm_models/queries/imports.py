"""Imports that are under way, and what earlier ones left in the matrix."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import delete, exists, func, insert, select
from sqlalchemy.orm import Session

from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import OUTSIDE_TESTS
from opfarm_models.tables.imports import ImportBatch, PendingImport
from opfarm_models.tables.results import Cell, Latest, Place, Result
from opfarm_ops.vocabulary import Verdict


def add(session: Session, pending: PendingImport, batches: Iterable[bytes]) -> None:
    session.add(pending)
    session.flush()
    for position, batch in enumerate(batches):  # Only one is in memory at a time.
        row = {"job_id": pending.job_id, "position": position, "zipped_json": batch}
        session.execute(insert(ImportBatch), [row])


def take_batch(session: Session, job_id: int) -> bytes | None:
    """Remove the next one. The caller holds the job's lock."""
    query = select(ImportBatch).filter_by(job_id=job_id).order_by(ImportBatch.position).limit(1)
    if batch := session.scalar(query):
        session.delete(batch)
    return batch.zipped_json if batch else None


def has_batch(session: Session, job_id: int) -> bool:
    return session.scalars(select(exists().where(ImportBatch.job_id == job_id))).one()


def share_stored(session: Session, job_id: int) -> float:
    """Batches are numbered from 0, and taken in order."""
    ends = select(func.min(ImportBatch.position), func.max(ImportBatch.position))
    first, last = session.execute(ends.where(ImportBatch.job_id == job_id)).one()
    return 1 if last is None else float(first / (last + 1))


def remove(session: Session, job_id: int) -> None:
    session.execute(delete(PendingImport).filter_by(job_id=job_id))


def not_served_since(session: Session, moment: datetime) -> Sequence[int]:
    query = select(PendingImport.job_id).where(PendingImport.served_at <= moment)
    return session.scalars(query.order_by(PendingImport.job_id)).all()


def has_known_failure(session: Session, job_id: int) -> bool:
    is_known = exists().where(Result.job_id == job_id, Result.known_failure_id.is_not(None))
    return session.scalars(select(is_known)).one()


def failing_groups(session: Session, project: str, branch: str, place: Place) -> set[str]:
    """The suites, classes and modules that stand in the matrix with a failure of their own."""
    query = select(Cell.variant).filter_by(project=project, source=Source.IMPORT, **place._asdict())
    query = query.join(Latest).where(Latest.branch == branch, Latest.verdict != Verdict.PASS)
    query = query.join(Result, Result.id == Latest.result_id).where(Result.reason == OUTSIDE_TESTS)
    return set(session.scalars(query))
