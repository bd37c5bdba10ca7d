"""Accepting a job."""

import math
from datetime import timedelta

from opfarm_api.core import op_names, tokens
from opfarm_api.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    RateLimitError,
)
from opfarm_api.core.farm import Farm
from opfarm_api.gate import baselines
from opfarm_api.jobs import callbacks, phases, placements, progress, reruns
from opfarm_api.jobs.builds import build_for
from opfarm_api.jobs.cases import named
from opfarm_api.jobs.eligibility import suits
from opfarm_api.jobs.kinds import kind_of
from opfarm_api.jobs.own_ops.sources import source_for
from opfarm_models.database import Session
from opfarm_models.messages.accuracy import Standard
from opfarm_models.messages.jobs import JobSpec, JobState
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reruns import RerunRequest
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, jobs, projects, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.tokens import Token

EXPLORING_PRIORITY = -50
_OTHER_BUILD = (
    "only what went wrong runs on this build, so it joins no branch's history and sets no "
    "commit's status; run the whole job to see that nothing else broke"
)


def submit(
    farm: Farm,
    token: Token,
    spec: JobSpec,
    *,
    idempotency_key: str | None = None,
    rerun_of: int | None = None,
) -> Job:
    """Queue a job for the holder of `token`."""
    spec = checked(farm, token, spec, rerun_of)
    with farm.scheduling() as session:
        return admit(farm, session, token, spec, idempotency_key, rerun_of)


def checked(farm: Farm, token: Token, spec: JobSpec, rerun_of: int | None) -> JobSpec:
    """The first half of a submission, which takes no lock."""
    farm.require_started()
    if spec.rerun and not rerun_of:
        raise InvalidRequestError("only POST /jobs/{id}/rerun sets this", "rerun")
    if spec.committed_at and spec.committed_at.timestamp() < 0:  # A page's cursor can't hold it.
        raise InvalidRequestError("must be in 1970 or later", "committed_at")
    with farm.reading() as session:
        has_own_ops = bool(source_for(farm, session, spec))
    spec = _spelt_out(farm, spec, is_rerun=bool(rerun_of), has_own_ops=has_own_ops)
    for field, runs_code in {"build": spec.build, "suite": spec.suite, "ops": has_own_ops}.items():
        if runs_code:
            tokens.require_right(token, Right.BUILDS, field)
    if spec.branch and not spec.pull_request:
        tokens.require_right(token, Right.BRANCHES, "branch")
    return spec


def admit(
    farm: Farm,
    session: Session,
    token: Token,
    spec: JobSpec,
    idempotency_key: str | None,
    rerun_of: int | None,
) -> Job:
    """The second half, for a `checked` spec."""
    existing(session, Token, token.id, lock=True)  # So that a repeat sees the first job.
    if earlier := _submitted_before(session, token, idempotency_key, spec):
        return earlier
    limit_rate(farm, session, token)
    if not (spec.accuracy or spec.suite):  # A job that had none, and is rerun, was strict.
        default = projects.settings_of(session, spec.project).accuracy
        spec.accuracy = Standard.STRICT if rerun_of else default
    job = new_job(spec, token.name)
    job.token_id, job.idempotency_key, job.rerun_of = token.id, idempotency_key, rerun_of
    enqueue(farm, session, job)
    if farm.temporary:
        refuse_waiting(session, job)
    return job


def _spelt_out(farm: Farm, spec: JobSpec, *, is_rerun: bool, has_own_ops: bool) -> JobSpec:
    """With the catalog's own names, and with the defaults that depend on other fields."""
    has_other_ops = has_own_ops or bool(spec.suite)
    required = op_names.in_patterns(farm.catalog, spec.require, has_other_ops=has_other_ops)
    spec = spec.model_copy(update={"require": required})
    if spec.traces and not is_rerun:
        spec = named.with_traced_cases(farm, spec, has_own_ops=has_own_ops)
    if spec.cases and spec.suite:
        raise InvalidRequestError("a suite has tests, and no cases", "cases")
    if spec.cases:
        spec = named.spelt_out(farm, spec, has_own_ops=has_own_ops)
    if spec.ops_files and not spec.ops:
        spec.ops = [f"{OWN}*"]
    if spec.explore and "priority" not in spec.model_fields_set:
        spec.priority = EXPLORING_PRIORITY
    if spec.accuracy and spec.suite:
        raise InvalidRequestError("a suite's tests have tolerances of their own", "accuracy")
    if spec.accuracy and not is_rerun:
        spec.accuracy = op_names.in_accuracy(farm.catalog, spec.accuracy, has_other_ops=has_own_ops)
    return spec


def refuse_waiting(session: Session, job: Job) -> None:
    if job.reason:
        raise InvalidRequestError(f"with no `opfarm up`, the job would be {job.reason}", "wait")
    online = [d for d in devices.registered(session) if d.health is not Health.OFFLINE]
    for shard in shards.open_of(session, job.id):
        if not any(suits(device, job, shard) for device in online):
            needs = f"{shard.runtime} in the environment {shard.environment}"
            raise InvalidRequestError(
                f"no {shard.device_model} that is online has {needs}", "devices"
            )


def new_job(spec: JobSpec, submitter: str) -> Job:
    copied = {"project", "branch", "pull_request", "priority"}
    job = Job(**spec.model_dump(include=copied), spec=spec, submitter=submitter, notes=[])
    job.commit = spec.tested_commit
    job.source = Source.SUITE if spec.suite else Source.FARM
    if spec.explore:
        job.created_at = now()
        job.deadline = job.created_at + timedelta(seconds=math.ceil(60 * spec.explore.minutes))
    return job


def enqueue(farm: Farm, session: Session, job: Job) -> None:
    """Store and plan a new job. The caller has made sure that its submitter may."""
    kind_of(job).check(farm, session, job.spec)
    job.ops_source = source_for(farm, session, job.spec)
    baselines.pin(session, job)
    baselines.place_in_branch(session, job, now())
    if job.spec.build:
        job.build_id = build_for(farm, session, job.project, job.spec.build).id
    if job.rerun_of:
        # The first job's failures may have joined the branch, where they would pass for old ones.
        first = session.get_one(Job, job.rerun_of)
        job.baseline_until = first.baseline_until
        job.baseline_only = first.baseline_only and not job.spec.reruns_other_build
        if job.spec.reruns_other_build:
            job.add_note(_OTHER_BUILD)
    session.add(job)
    session.flush()
    callbacks.register(farm, session, job)
    if job.phase is Phase.HELD:
        return
    try:
        progress.plan(farm, session, job)
    except placements.NoDeviceError as error:
        if not job.spec.wait:
            advice = f"{error.message}. Set `wait` to queue the job until one registers"
            raise InvalidRequestError(advice, error.field) from None
        job.reason = error.reason


def approve(farm: Farm, job_id: int) -> Job:
    with farm.scheduling() as session:
        job = jobs.locked(session, job_id)
        if job.phase is not Phase.HELD:
            raise ConflictError(f"job {job_id} is not waiting for approval")
        progress.plan_when_possible(farm, session, job)
        return job


def cancel(farm: Farm, token: Token, job_id: int) -> Job:
    with farm.writing() as session:
        job = jobs.locked(session, job_id)
        if token.role is not Role.ADMIN and job.token_id != token.id:
            owner = f"the token that submitted it ({job.submitter})"
            raise ForbiddenError(f"to cancel job {job_id} needs the role admin, or {owner}")
        if job.state is JobState.DONE:
            raise ConflictError(f"job {job_id} has already ended")
        phases.cancel(session, job, f"cancelled by {token.name}")
        return job


def rerun(
    farm: Farm,
    token: Token,
    job_id: int,
    idempotency_key: str | None = None,
    wanted: RerunRequest | None = None,
) -> Job:
    """A new job of what went wrong, and of the cells that this one did not get to."""
    with farm.reading() as session:
        spec = reruns.spec_for(session, job_id, wanted or RerunRequest())
    return submit(farm, token, spec, idempotency_key=idempotency_key, rerun_of=job_id)


def _submitted_before(session: Session, token: Token, key: str | None, spec: JobSpec) -> Job | None:
    if key is None:
        return None
    earlier = jobs.find(session, token_id=token.id, idempotency_key=key)
    if earlier and not spec.accuracy:  # It was given the project's.
        spec = spec.model_copy(update={"accuracy": earlier.spec.accuracy})
    if earlier and earlier.spec != spec:
        raise ConflictError(f"job {earlier.id} has this key and another body", "Idempotency-Key")
    return earlier


def limit_rate(farm: Farm, session: Session, token: Token) -> None:
    limit = farm.settings.max_jobs_per_minute
    if jobs.count_submitted(session, token.id, since=now() - timedelta(minutes=1)) >= limit:
        raise RateLimitError(f"a token may submit {limit} jobs a minute")
