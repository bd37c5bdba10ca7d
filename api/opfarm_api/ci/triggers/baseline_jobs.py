"""Finding or making the job that a commit's job is compared with."""

import hashlib
import json

from opfarm_api.core import op_names
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import phases
from opfarm_api.jobs.builds import build_for
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, jobs, triggers
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.triggers import Trigger
from opfarm_ops.modes import MODES
from opfarm_ops.planning import is_asked_for
from opfarm_ops.vocabulary import DType, Level

_FILTERS = {"runtimes", "environments", "devices", "dtypes", "modes", "checks", "classes"}
_NO_BEARING = {"branch", "pull_request", "baseline", "priority", "wait", "fail_on", "callback"}


def fleet(session: Session) -> str:
    """Changes when a device model comes or goes, or a host's packages are upgraded."""
    offers = {
        json.dumps([device.model, offer.model_dump()], sort_keys=True)
        for device in devices.registered(session)
        if device.allows_builds and device.health is not Health.OFFLINE
        for offer in device.offers
    }
    return hashlib.sha256("".join(sorted(offers)).encode()).hexdigest()


def at_commit(spec: JobSpec, commit: str) -> JobSpec:
    """The same cases, over the same other packages."""
    build = (spec.build or BuildSpec()).model_copy(update={"commit": commit})
    return spec.model_copy(update={"commit": commit, "build": build})


def spec_for(spec: JobSpec, base: str) -> JobSpec:
    unset = dict.fromkeys(("branch", "pull_request", "callback"))
    return at_commit(spec, base).model_copy(update={**unset, "fail_on": []})


def reusable(farm: Farm, session: Session, trigger: Trigger, wanted: JobSpec) -> Job | None:
    """Only a trigger's job will do, since only there is it known what the hosts had installed."""
    build = build_for(farm, session, wanted.project, wanted.build or BuildSpec())
    candidates = triggers.baseline_candidates(
        session,
        trigger.fleet,
        commit=wanted.commit,
        build_id=build.id,
        catalog=farm.catalog.fingerprint,
    )
    return next((job for job in candidates if _covers(farm, job.spec, wanted)), None)


def _covers(farm: Farm, ran: JobSpec, wanted: JobSpec) -> bool:
    for name in _FILTERS:
        had, needed = getattr(ran, name), getattr(wanted, name)
        if had and not (needed and set(needed) <= set(had)):
            return False
    rest = {*_FILTERS, *_NO_BEARING, "ops", "level"}
    if wanted.suite:
        is_whole = not (ran.ops or ran.files)
        rest |= {"files"}
        runs_as_much = is_whole or (ran.ops, ran.files) == (wanted.ops, wanted.files)
        return runs_as_much and ran.model_dump(exclude=rest) == wanted.model_dump(exclude=rest)
    if ran.suite:
        return False
    return (
        ("*" in ran.ops or _ops_of(farm, wanted) <= _ops_of(farm, ran))
        and _modes_and_dtypes(wanted) <= _modes_and_dtypes(ran)
        and list(Level).index(wanted.level) <= list(Level).index(ran.level)
        and ran.model_dump(exclude=rest) == wanted.model_dump(exclude=rest)
    )


def _ops_of(farm: Farm, spec: JobSpec) -> set[str]:
    catalog = farm.catalog
    return {*op_names.expand_known(catalog, spec.ops), *op_names.own_patterns(catalog, spec.ops)}


def _modes_and_dtypes(spec: JobSpec) -> set[tuple[str, str]]:
    """A job with no filters still leaves the costly ones out."""
    return {
        (mode, dtype)
        for mode in MODES
        for dtype in DType
        if is_asked_for(mode, dtype, spec.level, spec.modes, spec.dtypes, is_borrowed=True)
    }


def cancel_unneeded(session: Session, project: str) -> None:
    active = jobs.active(session, project=project)
    needed = {job.spec.baseline for job in active}
    for job in active:
        if job.baseline_only and not job.rerun_of and job.id not in needed:
            phases.cancel(session, jobs.locked(session, job.id), "no job is compared with it now")
