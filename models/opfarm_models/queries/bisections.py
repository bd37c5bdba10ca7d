"""Bisections, and the history that gives them their ends."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from opfarm_models.messages.bisections import Mark, Outcome
from opfarm_models.messages.reports import FailureSummary
from opfarm_models.queries import cases, paging, results
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result
from opfarm_ops.vocabulary import WRONG, Verdict

# Older results of a cell are not read.
RESULTS_READ = 500


@dataclass(frozen=True)
class Sighting:
    """A job in which a failure's case passed or went wrong."""

    job: Job
    result: Result
    mark: Mark


def sightings(
    session: Session, like: Result, failure: FailureSummary, branch: str, *, until: Result | None
) -> Iterator[Sighting]:
    """In the cell and with the flags of `like`, newest commit first. `until` is left out."""
    order = (Result.commit_at, Result.ran_at, Result.id)
    query = select(Result, Job).join(Job).where(Result.cell_id == like.cell_id)
    query = query.where(Result.branch == branch, *([tuple_(*order) < until.order] if until else []))
    rows = paging.lazily(session, query.order_by(*(column.desc() for column in order)))
    for _, (result, job) in zip(range(RESULTS_READ), rows, strict=False):
        if job.spec.has_flags_of(like.job.spec, like.cell.runtime) and (
            mark := mark_in(session, result, failure)
        ):
            yield Sighting(job, result, mark)


def mark_in(session: Session, result: Result, failure: FailureSummary) -> Mark | None:
    """A case that was shrunk is in no result's list, so the cases of its group stand in for it."""
    verdicts = cases.verdicts(session, result)
    members = [failure.case_id] if failure.case_id in verdicts else failure.case_ids
    seen = {verdicts[case] for case in members if case in verdicts}
    return Mark.BAD if seen & WRONG else Mark.GOOD if seen == {Verdict.PASS} else None


def of_cell(session: Session, cell_id: int) -> Sequence[tuple[Bisection, Job]]:
    """Newest first."""
    query = select(Bisection, Job).join(Job).where(Bisection.cell_id == cell_id)
    return session.execute(query.order_by(Job.id.desc())).all()


def answered(session: Session, cell_ids: Collection[int]) -> dict[int, set[str]]:
    """For each of these cells, the causes for which a bisection has found a commit."""
    query = select(Bisection.cell_id, Bisection.target).filter_by(outcome=Outcome.FOUND)
    found: dict[int, set[str]] = defaultdict(set)
    for cell, target in session.execute(query.where(results.among(Bisection.cell_id, cell_ids))):
        found[cell].add(target.symptom.cause)
    return dict(found)


def count_automatic(session: Session, project: str, since: datetime) -> int:
    query = select(func.count()).select_from(Bisection).join(Job)
    is_automatic = Job.token_id.is_(None) & (Job.project == project)
    return session.scalars(query.where(is_automatic, Job.created_at > since)).one()
