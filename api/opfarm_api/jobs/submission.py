"""Accepting a job."""

import logging
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_api.ci import callbacks
from opfarm_api.core import tokens
from opfarm_api.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    RateLimitError,
)
from opfarm_api.core.farm import Farm
from opfarm_api.gate import baselines
from opfarm_api.jobs import completion, placements, planning
from opfarm_api.jobs.builds import build_for
from opfarm_api.jobs.eligibility import suits
from opfarm_api.jobs.suites import planning as suite_planning
from opfarm_models.messages.jobs import Conclusion, JobSpec, JobState
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.messages.workers import CaseWork, Health
from opfarm_models.queries import devices, jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.tokens import Token
from opfarm_ops import vocabulary

log = logging.getLogger(__name__)


def submit(
    farm: Farm,
    token: Token,
    spec: JobSpec,
    *,
    idempotency_key: str | None = None,
    rerun_of: int | None = None,
) -> Job:
    """Queue a job for the holder of `token`."""
    farm.require_started()
    required = planning.with_catalog_ops(farm.catalog, spec.require, for_suite=bool(spec.suite))
    spec = spec.model_copy(update={"require": required})
    if spec.build or spec.suite:
        tokens.require_right(token, Right.BUILDS, "build" if spec.build else "suite")
    if spec.branch and not spec.pull_request:
        tokens.require_right(token, Right.BRANCHES, "branch")
    with farm.scheduling() as session:
        existing(session, Token, token.id, lock=True)  # So that a repeat sees the first job.
        if earlier := _submitted_before(session, token, idempotency_key, spec):
            return earlier
        limit_rate(farm, session, token)
        job = new_job(spec, token.name)
        job.token_id, job.idempotency_key, job.rerun_of = token.id, idempotency_key, rerun_of
        enqueue(farm, session, job)
        if farm.temporary:
            _refuse_waiting(session, job)
        return job


def _refuse_waiting(session: Session, job: Job) -> None:
    if job.reason:
        raise InvalidRequestError(f"with no `opfarm up`, the job would be {job.reason}", "wait")
    online = [d for d in devices.registered(session) if d.health is not Health.OFFLINE]
    for shard in jobs.open_shards(session, job.id):
        if not any(suits(device, job, shard) for device in online):
            needs = f"{shard.runtime} in the environment {shard.environment}"
            raise InvalidRequestError(
                f"no {shard.device_model} that is online has {needs}", "devices"
            )


def new_job(spec: JobSpec, submitter: str) -> Job:
    copied = {"project", "branch", "commit", "pull_request", "priority"}
    job = Job(**spec.model_dump(include=copied), spec=spec, submitter=submitter, notes=[])
    job.source = Source.SUITE if spec.suite else Source.FARM
    return job


def enqueue(farm: Farm, session: Session, job: Job) -> None:
    """Store and plan a new job. The caller has made sure that its submitter may."""
    _check_subject(farm, session, job.spec)
    baselines.fix(session, job)
    if job.spec.build:
        job.build_id = build_for(farm, session, job.project, job.spec.build).id
    if job.rerun_of:
        # The first job's failures may have joined the branch, where they would pass for old ones.
        first = session.get_one(Job, job.rerun_of)
        job.baseline_only, job.baseline_until = first.baseline_only, first.baseline_until
    session.add(job)
    session.flush()
    callbacks.promise(farm, session, job)
    if job.needs_approval:
        return
    try:
        _plan(farm, session, job)
    except placements.NoDeviceError as error:
        if not job.spec.wait:
            advice = f"{error.message}. Set `wait` to queue the job until one registers"
            raise InvalidRequestError(advice, error.field) from None
        job.reason = f"waiting for a device: {error.message}"


def _check_subject(farm: Farm, session: Session, spec: JobSpec) -> None:
    if spec.suite:
        suite_planning.listing_for(session, spec)
    elif spec.files:
        raise InvalidRequestError("only a suite has files; name one", "files")
    elif not planning.op_names(farm.catalog, spec.ops):
        raise InvalidRequestError("name at least 1 op, or a suite", "ops")


def plan_when_possible(farm: Farm, session: Session, job: Job) -> None:
    """For a job that was accepted with no shards."""
    try:
        _plan(farm, session, job)
    except placements.NoDeviceError as error:
        job.reason = f"waiting for a device: {error.message}"
    except InvalidRequestError as error:
        completion.end(session, job, JobState.DONE, Conclusion.ERROR, str(error))


def approve(farm: Farm, job_id: int) -> Job:
    with farm.scheduling() as session:
        job = jobs.locked(session, job_id)
        if job.state.ended or not job.needs_approval:
            raise ConflictError(f"job {job_id} is not waiting for approval")
        job.needs_approval = False
        plan_when_possible(farm, session, job)
        return job


def cancel(farm: Farm, token: Token, job_id: int) -> Job:
    with farm.writing() as session:
        job = jobs.locked(session, job_id)
        if token.role is not Role.ADMIN and job.token_id != token.id:
            raise ForbiddenError(f"only an admin or {job.submitter} may cancel job {job_id}")
        if job.state is JobState.DONE:
            raise ConflictError(f"job {job_id} has already ended")
        completion.cancel(session, job, f"cancelled by {token.name}")
        return job


def rerun(farm: Farm, token: Token, job_id: int, idempotency_key: str | None = None) -> Job:
    """A new job of the cells that neither passed nor were unsupported, or that were blocking."""
    with farm.reading() as session:
        job = existing(session, Job, job_id)
        if not job.state.ended:
            raise ConflictError(f"job {job_id} is still {job.state}")
        if job.source is Source.IMPORT:
            raise ConflictError(f"job {job_id} was imported, so the farm can't run it")
        if not jobs.failed_cells(session, job_id):
            raise ConflictError(f"job {job_id} has no failing cell to rerun")
    return submit(farm, token, job.spec, idempotency_key=idempotency_key, rerun_of=job_id)


def _plan(farm: Farm, session: Session, job: Job) -> None:
    fingerprint = farm.catalog.fingerprint
    listing = suite_planning.listing_for(session, job.spec) if job.spec.suite else None
    spec = job.spec.model_copy(update={"runtimes": [listing.suite.runtime]} if listing else {})
    chosen, notes = placements.choose(
        spec, devices.registered(session), fingerprint, runs_code=job.runs_code
    )
    if job.rerun_of:
        failed = {cell.device_model for cell in jobs.failed_cells(session, job.rerun_of)}
        if absent := failed - {target.model for target in chosen}:
            raise placements.NoDeviceError(
                f"{min(absent)} had failures, and can't run now", "devices"
            )
    if listing:
        shards = [planning.shard_on(target, listing, weight=1) for target in chosen]
    else:
        shards = _case_shards(farm, session, job, chosen)
    for shard in shards:
        shard.job_id = job.id
    session.add_all(shards)
    job.catalog, job.reason, job.notes = fingerprint, "", [*job.notes, *notes]
    job.tally = jobs.tally(session, job.id)
    log.info("job=%d has %d shards", job.id, len(shards))


def _case_shards(
    farm: Farm, session: Session, job: Job, chosen: list[placements.Placement]
) -> list[Shard]:
    keep = _cell_filter(session, job)
    shards = [s for t in chosen for s in planning.shards_for(farm.catalog, job.spec, t, keep)]
    cells = sum(len(s.work.cells) for s in shards if isinstance(s.work, CaseWork))
    if not cells:
        raise InvalidRequestError(
            "these ops have no cell with these runtimes, dtypes, modes and checks; "
            "`opfarm ops` shows what each has",
            "ops",
        )
    if cells > (limit := farm.settings.max_job_cells):
        raise InvalidRequestError(
            f"the job has {cells} cells, and the limit is {limit}; split it", "ops"
        )
    return shards


def _cell_filter(
    session: Session, job: Job
) -> Callable[[placements.Placement, vocabulary.CellSpec], bool]:
    if job.rerun_of is None:
        return lambda target, cell: True
    failed = {
        (c.device_model, c.runtime, c.environment, c.op, c.variant, c.dtype, c.mode, c.check)
        for c in jobs.failed_cells(session, job.rerun_of)
    }
    return lambda t, cell: (t.model, t.runtime, t.environment, *vars(cell).values()) in failed


def _submitted_before(session: Session, token: Token, key: str | None, spec: JobSpec) -> Job | None:
    if key is None:
        return None
    earlier = session.scalar(select(Job).filter_by(token_id=token.id, idempotency_key=key))
    if earlier and earlier.spec != spec:
        raise ConflictError(f"job {earlier.id} has this key and another body", "Idempotency-Key")
    return earlier


def limit_rate(farm: Farm, session: Session, token: Token) -> None:
    limit = farm.settings.max_jobs_per_minute
    recent = (Job.token_id == token.id, Job.created_at > now() - timedelta(minutes=1))
    if session.scalars(select(func.count()).where(*recent)).one() >= limit:
        raise RateLimitError(f"a token may submit {limit} jobs a minute")
