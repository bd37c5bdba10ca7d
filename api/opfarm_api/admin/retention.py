"""Pruning what is old and bulky. Every verdict outside pull requests is kept."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_models.queries import jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import FailureGroup, Result

log = logging.getLogger(__name__)


def prune(farm: Farm) -> None:
    if not farm.settings.retention_days:
        return
    cutoff = now() - timedelta(days=farm.settings.retention_days)
    with farm.reading() as session:
        query = select(Job.id, Job.pull_request).where(Job.ended_at < cutoff, ~Job.pruned)
        old = session.execute(query.order_by(Job.id)).all()
    for job_id, pull_request in old:  # One at a time, so that reports never wait long.
        with farm.writing() as session:
            if pull_request:
                session.execute(delete(Job).where(Job.id == job_id))
            else:
                _drop_logs(session, job_id)
    with farm.writing() as session:
        needed = _forget_idle_builds(session, cutoff)
    files = farm.artifacts.remove_older(cutoff, keep=needed)
    if old or files:
        log.info("pruned %d jobs and %d files from before %s", len(old), files, cutoff.date())


def _drop_logs(session: Session, job_id: int) -> None:
    results = select(Result.id).where(Result.job_id == job_id)
    session.execute(
        update(FailureGroup).where(FailureGroup.result_id.in_(results)).values(output="")
    )
    session.execute(delete(Shard).where(Shard.job_id == job_id))
    session.execute(update(Job).where(Job.id == job_id).values(pruned=True))


def _forget_idle_builds(session: Session, cutoff: datetime) -> set[str]:
    """Returns the hashes of the files that the other builds need."""
    in_use = exists().where(Job.build_id == Build.id, jobs.IS_ACTIVE | (Job.ended_at >= cutoff))
    idle = select(Build.id).where(~in_use)
    has_bulk = (BuildAttempt.log != "") | BuildAttempt.compiled.is_not(None)
    session.execute(
        update(BuildAttempt)
        .where(BuildAttempt.build_id.in_(idle), has_bulk)
        .values(log="", compiled=None)
    )
    wheels = (spec.wheels for spec in session.scalars(select(Build.spec).where(in_use)))
    compiled = session.scalars(
        select(BuildAttempt.compiled).where(BuildAttempt.compiled.is_not(None))
    )
    return {artifact.sha256 for files in (*wheels, *compiled) for artifact in files or []}
