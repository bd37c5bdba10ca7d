"""Telling cheaply which ops of a branch have other results than when it was last read."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Text, cast, func, select
from sqlalchemy.orm import Session

from opfarm_models.queries import branch_results, jobs, matrix, overviews, projects
from opfarm_models.queries.branch_results import Scope
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.results import Cell, Latest, Result
from opfarm_ops.vocabulary import Verdict


class Activity(NamedTuple):
    """While no job is active, a scope's results change only if this does."""

    branches: list[str]
    # Pull requests join no branch, and are left out. Retention drops no other job.
    jobs: int
    # Until a job ends, its results may be revised, and their kernels are not settled.
    active_jobs: dict[int, Phase]
    relabelings: int


class Sum(NamedTuple):
    """Of an op's cells with one verdict. It changes whenever one of them gets another result."""

    cells: int
    result_ids: int
    newest: datetime
    # A late result of an older commit may change only these.
    sources: str | None


class Stamp(NamedTuple):
    """It changes whenever a scope's results do."""

    activity: Activity
    by_op: dict[str, dict[Verdict, Sum]]


def stamp(session: Session, scope: Scope, earlier: Stamp | None) -> Stamp:
    activity = _activity(session, scope)
    if earlier and earlier.activity == activity and not activity.active_jobs:
        return earlier
    by_op = _sums(session, scope)
    # A job that has come in the meantime may be in the sums already.
    activity.active_jobs.update(_active_jobs(session, scope))
    return Stamp(activity, by_op)


def changed_ops(session: Session, scope: Scope, before: Stamp, now: Stamp) -> set[str] | None:
    """None if any may have changed."""
    was, is_now = before.activity, now.activity
    if (was.branches, was.relabelings) != (is_now.branches, is_now.relabelings):
        return None
    ops = {op for op in before.by_op | now.by_op if before.by_op.get(op) != now.by_op.get(op)}
    for job in {job for job, _ in was.active_jobs.items() ^ is_now.active_jobs.items()}:
        query, _ = matrix.cells_of(session, scope.filter, job)
        query = query.where(Result.branch.in_(is_now.branches), scope.is_on_device)
        ops.update(session.scalars(query.add_columns(Cell.op).distinct()))
    return ops


def _activity(session: Session, scope: Scope) -> Activity:
    return Activity(
        branches=projects.branches(session, scope.project, scope.branch),
        # Counted first, so that a job which comes and goes in between shows in the next count.
        jobs=session.scalars(select(func.count()).where(_joins_a_branch(scope))).one(),
        active_jobs=_active_jobs(session, scope),
        relabelings=overviews.all_relabelings(session),
    )


def _active_jobs(session: Session, scope: Scope) -> dict[int, Phase]:
    query = select(Job.id, Job.phase).where(_joins_a_branch(scope), jobs.IS_ACTIVE)
    return dict(session.execute(query).all())


def _joins_a_branch(scope: Scope) -> ColumnElement[bool]:
    return (Job.project == scope.project) & Job.pull_request.is_(None)


def _sums(session: Session, scope: Scope) -> dict[str, dict[Verdict, Sum]]:
    sources = func.aggregate_strings(cast(Latest.sources, Text), "")
    columns = (func.count(), func.sum(Latest.result_id), func.max(Latest.ran_at), sources)
    query = branch_results.latest_cells(session, scope, Cell.op, Latest.verdict, *columns)
    found: dict[str, dict[Verdict, Sum]] = defaultdict(dict)
    for op, verdict, *sums in session.execute(query.group_by(Cell.op, Latest.verdict)):
        found[op][verdict] = Sum(*sums)
    return dict(found)
