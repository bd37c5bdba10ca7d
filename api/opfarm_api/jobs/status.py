"""A job as its submitter sees it: how far it is, or why it waits."""

from collections.abc import Sequence
from itertools import islice

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import reruns
from opfarm_api.jobs.eligibility import can_be_served, suits_queue
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildState
from opfarm_models.messages.jobs import BESIDE_SPEC, JobCounts, JobView
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import builds, devices, imports, queues, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase, Shard
from opfarm_models.tables.queues import Queue

_MOST_COUNTED = 1000
_DERIVED = ("build", "can_rerun", "needs_approval", "reason", "seconds_left")
_COPIED = JobView.model_fields.keys() - {*JobCounts.model_fields, *_DERIVED, *BESIDE_SPEC.values()}


def of(session: Session, job_id: int) -> JobView:
    return view(session, existing(session, Job, job_id))


def read(farm: Farm, job_id: int) -> JobView:
    with farm.reading() as session:
        return of(session, job_id)


def view(session: Session, job: Job) -> JobView:
    leased = [] if job.state.ended else shards.leased(session, job_id=job.id)
    progress = _progress(session, job, leased)
    return JobView(
        **{name: getattr(job, name) for name in _COPIED},
        **{shown: getattr(job.spec, name) for name, shown in BESIDE_SPEC.items()},
        **dict(job.summary) | {"progress": progress},
        build=job.build_id,
        can_rerun=reruns.is_offered(job),
        needs_approval=job.phase is Phase.HELD,
        reason=job.reason or ("" if job.state.ended else _why_waiting(session, job, leased)),
        seconds_left=_seconds_left(job, progress),
    )


def _progress(session: Session, job: Job, leased: Sequence[Shard]) -> float:
    if job.state.ended:
        return job.summary.progress
    if job.source is Source.IMPORT:
        return imports.share_stored(session, job.id)
    if job.deadline:
        return min((now() - job.created_at) / (job.deadline - job.created_at), 1)
    return job.summary.progress + _share_under_way(session, job, leased)


def _share_under_way(session: Session, job: Job, leased: Sequence[Shard]) -> float:
    done = sum(shard.weight * shard.progress for shard in leased)
    return done and done / (job.summary.weight or shards.total_weight(session, job.id))


def _seconds_left(job: Job, done: float) -> float | None:
    if job.deadline and not job.state.ended:
        return max((job.deadline - now()).total_seconds(), 0)
    if job.state.ended or not job.started_at or not done:
        return None
    return (now() - job.started_at).total_seconds() * (1 - done) / done


def _why_waiting(session: Session, job: Job, leased: Sequence[Shard]) -> str:
    if job.phase is Phase.HELD:
        return "waiting for an admin's approval, since it would run a fork's code"
    if leased:
        return next((f"{each.device_id}: {each.delay}" for each in leased if each.delay), "")
    queue = next(queues.of_job(session, job.id), None)
    if not queue:
        return f"waiting for its baseline, job {job.spec.baseline}, to end"
    if building := builds.attempts(session, build_id=queue.build_id, state=BuildState.BUILDING):
        return f"building on {', '.join(attempt.host for attempt in building)}"
    if not can_be_served(devices.of_model(session, queue.device_model), queue):
        return _why_no_device(session, queue)
    count = queues.count_competing(session, job, _MOST_COUNTED)
    shown = f"{count} or more" if count == _MOST_COUNTED else count
    sharing = f"; other jobs of this priority or higher: {shown}" if count else ""
    return f"waiting for the next free {queue.device_model}{sharing}"


def _why_no_device(session: Session, queue: Queue) -> str:
    model = queue.device_model
    able = (device for device in devices.of_model(session, model) if suits_queue(device, queue))
    states = [
        f"{d.id} is {d.health}" + (f" ({d.reason})" if d.reason else "") for d in islice(able, 4)
    ]
    if states:
        return f"waiting for a {model}: {'; '.join(states)}"
    needs = f"{queue.runtime} in the environment {queue.environment}"
    return f"waiting for a {model} that has {needs} and this job's op catalog"
