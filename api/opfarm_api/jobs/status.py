"""A job as its submitter sees it: how far it is, or why it waits."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_api.jobs.eligibility import IN_SERVICE, suits
from opfarm_models.messages.builds import BuildState
from opfarm_models.messages.jobs import JobCounts, JobView
from opfarm_models.queries import devices, jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import BuildAttempt
from opfarm_models.tables.jobs import Job, Shard, ShardState

_COPIED = JobView.model_fields.keys() - {*JobCounts.model_fields, "build", "reason", "seconds_left"}


def of(session: Session, job_id: int) -> JobView:
    return view(session, existing(session, Job, job_id))


def view(session: Session, job: Job) -> JobView:
    return JobView(
        **{name: getattr(job, name) for name in _COPIED},
        **dict(job.tally),
        build=job.build_id,
        reason=job.reason or ("" if job.state.ended else _why_waiting(session, job)),
        seconds_left=_seconds_left(job),
    )


def _seconds_left(job: Job) -> float | None:
    done = job.tally.progress
    if job.state.ended or not job.started_at or not done:
        return None
    return (now() - job.started_at).total_seconds() * (1 - done) / done


def _why_waiting(session: Session, job: Job) -> str:
    if job.needs_approval:
        return "waiting for an admin's approval, since it would run a fork's code"
    running = select(Shard.id).filter_by(job_id=job.id, state=ShardState.LEASED).limit(1)
    if session.scalar(running):
        return ""
    waiting = jobs.open_shards(session, job.id)
    if not waiting:
        return f"waiting for its baseline, job {job.spec.baseline}, to end"
    building = select(BuildAttempt.host).filter_by(build_id=job.build_id, state=BuildState.BUILDING)
    if hosts := session.scalars(building).all():
        return f"building on {', '.join(hosts)}"
    return _why_no_device(session, job, waiting[0])


def _why_no_device(session: Session, job: Job, shard: Shard) -> str:
    able = [device for device in devices.registered(session) if suits(device, job, shard)]
    if not able:
        needs = f"{shard.runtime} in the environment {shard.environment}"
        return f"waiting for a {shard.device_model} that has {needs} and this job's op catalog"
    if not any(device.health in IN_SERVICE for device in able):
        states = (
            f"{d.id} is {d.health}" + (f" ({d.reason})" if d.reason else "") for d in able[:4]
        )
        return f"waiting for a {shard.device_model}: {'; '.join(states)}"
    rivals = select(func.count()).where(jobs.IS_ACTIVE, Job.id != job.id)
    count = session.scalar(rivals.where(Job.priority >= job.priority))
    sharing = f"; other jobs of this priority or higher: {count}" if count else ""
    return f"waiting for the next free {shard.device_model}{sharing}"
