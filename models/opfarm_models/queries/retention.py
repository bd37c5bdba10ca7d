"""Finding and dropping what is old and bulky."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, exists, select, update
from sqlalchemy.orm import Session

from opfarm_models.queries import jobs
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.projects import KeptTrace
from opfarm_models.tables.results import FailureGroup, Result

_ROWS_AT_A_TIME = 1000


def jobs_to_prune(session: Session, cutoff: datetime) -> Sequence[int]:
    query = select(Job.id).where(Job.ended_at < cutoff, ~Job.pruned)
    return session.scalars(query.order_by(Job.id)).all()


def prune_job(session: Session, job_id: int) -> bool:
    """A pull request's job goes whole. Any other keeps its verdicts, and loses its logs.

    A large job takes several calls. Returns whether it needs another.
    """
    of_pull_request = select(Result.id).join(Job).where(Job.pull_request.is_not(None))
    some = of_pull_request.where(Result.job_id == job_id).limit(_ROWS_AT_A_TIME)
    pruned = session.scalars(delete(Result).where(Result.id.in_(some)).returning(Result.id)).all()
    if len(pruned) == _ROWS_AT_A_TIME:
        return True
    logged = select(FailureGroup.id).join(Result).where(FailureGroup.output != "")
    some = logged.where(Result.job_id == job_id).limit(_ROWS_AT_A_TIME)
    emptied = update(FailureGroup).where(FailureGroup.id.in_(some)).values(output="")
    if len(session.scalars(emptied.returning(FailureGroup.id)).all()) == _ROWS_AT_A_TIME:
        return True
    session.execute(delete(Job).where(Job.id == job_id, Job.pull_request.is_not(None)))
    session.execute(delete(Shard).where(Shard.job_id == job_id))
    session.execute(update(Bisection).filter_by(job_id=job_id).values(listing=None, hints={}))
    session.execute(update(Job).where(Job.id == job_id).values(pruned=True))
    return False


def prune_builds(session: Session, cutoff: datetime) -> set[str]:
    """Returns the hashes of the files that the other builds need."""
    is_recent = jobs.IS_ACTIVE | (Job.ended_at >= cutoff)
    bisected = select(Shard.build_id).join(Job).where(is_recent, Job.bisects.is_not(None))
    bisected = bisected.where(Shard.build_id.is_not(None))
    in_use = exists().where(Job.build_id == Build.id, is_recent) | Build.id.in_(bisected)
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


def prune_traces(session: Session, cutoff: datetime) -> None:
    """Those that no project keeps any more, and that no recent job ran."""
    is_recent = jobs.IS_ACTIVE | (Job.ended_at >= cutoff)
    lists = session.scalars(select(Job.kept_traces).where(is_recent, Job.kept_traces.is_not(None)))
    in_use = {trace_id for ids in lists for trace_id in ids or []}
    is_unused = KeptTrace.removed_at < cutoff, KeptTrace.id.not_in(in_use)
    session.execute(delete(KeptTrace).where(*is_unused))


def ops_files_in_use(session: Session, cutoff: datetime) -> set[str]:
    """By their hashes."""
    is_recent = jobs.IS_ACTIVE | (Job.ended_at >= cutoff)
    sources = session.scalars(select(Job.ops_source).where(is_recent, Job.ops_source.is_not(None)))
    return {file.sha256 for source in sources if source for file in source.files}
