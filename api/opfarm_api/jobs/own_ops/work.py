"""The `WorkKind` of a job until its own ops are known. It has one shard, which lists them."""

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import phases, placements
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.own_ops import OwnOps
from opfarm_models.messages.workers import OpsListingWork, WorkResult
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Phase, Shard
from opfarm_ops.catalog import OWN_FAMILY


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    """Only the job's own kind has rules for it."""


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    assert job.ops_source
    cases = [case for case in job.spec.cases if op_names.of_case(case) not in farm.catalog.ops]
    fingerprint = farm.catalog.fingerprints[OWN_FAMILY]
    first, *_ = placements.choose(session, job, job.spec, {fingerprint})
    shard = first.shard(job, OpsListingWork(source=job.ops_source, cases=cases), 1, fingerprint)
    shard.build_id = None  # So a broken declaration is found before anything is compiled.
    return [shard]


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    if found.own_ops is None:
        raise InvalidRequestError("this shard lists ops", "own_ops")
    job.own_ops, job.phase = found.own_ops, Phase.UNPLANNED
    if not found.own_ops.ops and job.ops_source:
        job.add_note(f"this commit has no {job.ops_source.path}, and so no ops of its own")
    if replaced := [op.name for op in found.own_ops.ops if op.name in farm.catalog.ops]:
        job.add_note(f"its own ops take the place of the farm's: {', '.join(replaced)}")


def go_on_without(job: Job, reason: str) -> None:
    """A change that mends the declarations still needs a baseline for the other ops."""
    job.own_ops, job.phase = OwnOps(), Phase.UNPLANNED
    job.add_note(f"its own ops are left out: {reason}")


def split(job: Job, shard: Shard) -> list[Shard]:
    return []


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    return False


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    phases.conclude(session, job, Conclusion.ERROR, f"its own ops could not be listed: {reason}")


def finish(farm: Farm, session: Session, job: Job) -> None:
    raise AssertionError("the listing either ends the job, or hands it on to its own kind")
