"""Telling cheaply which ops of a branch have other results than when it was last read."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, TypeVar

from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from opfarm_models.queries import branch_results, jobs, matrix, overviews, projects
from opfarm_models.queries.branch_results import Scope
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard
from opfarm_models.tables.results import Cell, Latest, Result
from opfarm_ops.vocabulary import Verdict

_Key = TypeVar("_Key")


class Stage(NamedTuple):
    """How far an active job has come."""

    phase: Phase
    # Each has overwritten results from a bad chip, which keep their ids.
    replacements: int


class Activity(NamedTuple):
    """While no job is active, a scope's results change only if this does."""

    branches: list[str]
    # Pull requests join no branch, and are left out. Retention drops no other job.
    jobs: int
    # Until a job ends, its results may be revised, and their kernels are not settled.
    active_jobs: dict[int, Stage]
    relabelings: int


class Digest(NamedTuple):
    """Of an op's cells with one verdict. It changes whenever one of them gets another result."""

    cells: int
    result_ids: int
    newest: datetime
    # A late result of an older commit may change only these.
    sources: str | None


class Stamp(NamedTuple):
    """It changes whenever a scope's results do."""

    activity: Activity
    by_op: dict[str, dict[Verdict, Digest]]


def stamp(session: Session, scope: Scope, earlier: Stamp | None) -> Stamp:
    activity = _activity(session, scope)
    if earlier and earlier.activity == activity and not activity.active_jobs:
        return earlier
    return Stamp(activity, _digests(session, scope))


def changed_ops(session: Session, scope: Scope, before: Stamp, now: Stamp) -> set[str] | None:
    """None if any may have changed."""
    was, is_now = before.activity, now.activity
    if (was.branches, was.relabelings) != (is_now.branches, is_now.relabelings):
        return None
    ops = _keys_that_differ(before.by_op, now.by_op)
    # A job that has moved on may have revised its results, and no digest need show that.
    for job in _keys_that_differ(was.active_jobs, is_now.active_jobs):
        query, _ = matrix.cells_of(session, scope.filter, job)
        query = query.where(Result.branch.in_(is_now.branches), scope.is_on_device)
        ops.update(session.scalars(query.add_columns(Cell.op).distinct()))
    return ops


def _keys_that_differ(one: Mapping[_Key, object], other: Mapping[_Key, object]) -> set[_Key]:
    return {key for key in {*one, *other} if one.get(key) != other.get(key)}


def _activity(session: Session, scope: Scope) -> Activity:
    own = (Job.project == scope.project, Job.pull_request.is_(None))
    replacements = select(func.count(Shard.ended_at)).where(
        Shard.job_id == Job.id, Shard.purpose == Purpose.REPLACEMENT
    )
    active = select(Job.id, Job.phase, replacements.scalar_subquery()).where(*own, jobs.IS_ACTIVE)
    return Activity(
        branches=projects.branches(session, scope.project, scope.branch),
        jobs=session.scalars(select(func.count()).where(*own)).one(),
        active_jobs={job: Stage(phase, count) for job, phase, count in session.execute(active)},
        relabelings=overviews.all_relabelings(session),
    )


def _digests(session: Session, scope: Scope) -> dict[str, dict[Verdict, Digest]]:
    sources = func.aggregate_strings(cast(Latest.sources, Text), "")
    columns = (func.count(), func.sum(Latest.result_id), func.max(Latest.ran_at), sources)
    query = branch_results.latest_cells(session, scope, Cell.op, Latest.verdict, *columns)
    found: dict[str, dict[Verdict, Digest]] = defaultdict(dict)
    for op, verdict, *digest in session.execute(query.group_by(Cell.op, Latest.verdict)):
        found[op][verdict] = Digest(*digest)
    return dict(found)
