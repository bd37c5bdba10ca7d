"""Submitting a job and taking it back, to see its plan."""

import copy
from collections import defaultdict
from collections.abc import Sequence

from opfarm_api.core import op_names
from opfarm_api.core.artifacts import ArtifactStore
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import submission
from opfarm_api.jobs.cases import planning
from opfarm_api.jobs.dry_runs import reasons, sizes
from opfarm_api.jobs.dry_runs.sizes import Assigned
from opfarm_api.jobs.eligibility import IN_SERVICE, suits
from opfarm_api.jobs.suites import planning as suite_planning
from opfarm_models.database import Session
from opfarm_models.messages.builds import Artifact
from opfarm_models.messages.dry_runs import DryRun, PlannedPlace
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OwnOps
from opfarm_models.messages.workers import CaseWork, ListingWork
from opfarm_models.queries import devices, shards
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Place
from opfarm_models.tables.tokens import Token


class _NoUploads(ArtifactStore):
    def require(self, artifact: Artifact, field: str) -> None:
        """A dry run names its files, and does not send them."""


def dry_run(farm: Farm, token: Token, spec: JobSpec, rerun_of: int | None = None) -> DryRun:
    """Raises what `submission.submit` would."""
    farm = copy.copy(farm)
    farm.artifacts = _NoUploads(farm.artifacts.folder, max_bytes=0)
    checked = submission.checked(farm, token, spec, rerun_of)
    with farm.writing() as session:
        job = submission.admit(farm, session, token, checked, None, rerun_of)
        planned = [*shards.open_of(session, job.id), *_beside_own_ops(farm, session, job)]
        assigned = [_assigned(farm, session, job, some) for some in _by_place(planned)]
        explained = reasons.Reasons(farm, session, job, spec, assigned)
        session.rollback()
    # Making cases takes time, so it waits until other writers can go on.
    with farm.reading() as session:
        measured = sizes.measure(farm, session, assigned)
    return DryRun(
        places=[each.place for each in assigned],
        ops=explained.ops(measured.by_op),
        is_counted=measured.is_counted,
        left_out=explained.left_out(measured.by_op, measured.named),
        notes=[*explained.notes, *measured.notes],
        seconds=60 * spec.explore.minutes if spec.explore else measured.seconds,
    )


def _beside_own_ops(farm: Farm, session: Session, job: Job) -> list[Shard]:
    """Only a worker can list a job's own ops, but those of the catalog can be planned now."""
    known = op_names.expand_known(farm.catalog, job.spec.ops)
    if not (job.ops_source and known) or job.reason or job.spec.explore or job.spec.timing:
        return []
    cases = [case for case in job.spec.cases if op_names.of_case(case) in known]
    if job.spec.cases and not cases:
        return []
    job.own_ops, job.spec = OwnOps(), job.spec.model_copy(update={"ops": known, "cases": cases})
    try:
        return planning.plan(farm, session, job)
    except InvalidRequestError:  # Its own ops may have the cells that these lack.
        return []


def _by_place(planned: Sequence[Shard]) -> list[list[Shard]]:
    found = defaultdict(list)
    for shard in planned:
        found[shard.device_model, shard.runtime, shard.environment].append(shard)
    return [found[place] for place in sorted(found)]


def _assigned(farm: Farm, session: Session, job: Job, some: list[Shard]) -> Assigned:
    first = some[0]
    where = Place(first.device_model, first.runtime, first.environment)
    alike = devices.of_model(session, first.device_model)
    able = [d for d in alike if d.health in IN_SERVICE and suits(d, job, first)]
    offers = (offer for device in able for offer in device.offers)
    versions = next((o.versions for o in offers if (o.runtime, o.environment) == where[1:]), {})
    place = PlannedPlace(**where._asdict(), devices=[d.id for d in able], shards=len(some))
    files = {}
    if isinstance(first.work, ListingWork):
        files = suite_planning.known_files(farm, session, job, first, first.work)
    works = [shard.work for shard in some if isinstance(shard.work, CaseWork)]
    return Assigned(place, first.device_kind, versions.get(first.runtime, ""), works, files)
