"""Noticing that a job ran less than its baseline, or than it was required to."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import starmap

from opfarm_api.gate import known_failures
from opfarm_api.gate.review import Review
from opfarm_api.jobs.reruns import Scope
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.patterns import ANY, CellPattern, glob_matches
from opfarm_models.messages.reports import REMOVED, CellReport
from opfarm_models.messages.workers import Health
from opfarm_models.queries import cases, devices, projects, result_writer, shards
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import CellKey, Place, Result
from opfarm_ops.planning import is_asked_for
from opfarm_ops.vocabulary import Verdict

_BATCH = 1000


def filters_of(session: Session, job: Job) -> Callable[[CellKey], bool]:
    """Tells whether the job's filters take in a cell."""
    spec = job.spec
    asked_for = {
        device.model for device in devices.registered(session) if device.is_among(spec.devices)
    }
    filters: dict[str, Sequence[str]] = {
        "runtime": spec.runtimes,
        "environment": spec.environments,
        "check": spec.checks,
    }
    folded = {
        field: {name.casefold() for name in names} for field, names in filters.items() if names
    }
    return lambda key: (
        key.device_model in asked_for
        and all(getattr(key, field).casefold() in names for field, names in folded.items())
        and is_asked_for(key.mode, key.dtype, spec.level, spec.modes, spec.dtypes)
    )


def has_run(old: Result) -> bool:
    """A cell that never ran can't be lost."""
    return not old.counts.keys() <= {Verdict.UNSUPPORTED, Verdict.ERROR}


def account_for(
    session: Session, job: Job, review: Review, missing: Sequence[Result], scope: Scope
) -> list[int]:
    """Record the `missing` cells, and tell the review of those that could not run at all.

    Returns the ids of the results that it adds.
    """
    places, removed = shards.places_of(session, job.id), []
    if job.spec.baseline or job.history_branch is not None:
        gone = [old for old in missing if old.cell.key.place in places]
        removed = _record_removed(session, job, gone)
    elsewhere = [old for old in missing if old.cell.key.place not in places and job.spec.baseline]
    lost = _not_accepted(session, job, elsewhere)
    review.totals.not_run += sum(old.cases for old in lost)
    by_place = Counter(old.cell.key.place for old in lost)
    ran_on = {place.device_model for place in places} | {
        c.device_model for c in scope.earlier_cells
    }
    review.findings.gaps = [
        *starmap(_gap, by_place.items()),
        *_required_models_left_out(session, job, review.required, ran_on),
    ]
    return removed


def _record_removed(session: Session, job: Job, missing: Sequence[Result]) -> list[int]:
    """A cell that has gone from a place where the job ran is `unsupported`, so it stays in view."""
    cases.load_lists(session, missing)
    by_place, stored = defaultdict(list), []
    for old in missing:
        by_place[old.cell.key.place, old.cell.device_kind].append(_removed(session, old))
    for (place, kind), reports in by_place.items():
        origin = Origin(place.runtime, place.environment, kind, place.device_model, "", "", "")
        for start in range(0, len(reports), _BATCH):
            batch = reports[start : start + _BATCH]
            stored += result_writer.record(session, job, origin, batch, now())
    return [result.id for result in stored]


def _removed(session: Session, old: Result) -> CellReport:
    case_ids = cases.ids(session, old)
    return CellReport(
        **{name: getattr(old.cell, name) for name in ("op", "variant", "dtype", "mode", "check")},
        case_ids=case_ids,
        not_passed=dict.fromkeys(case_ids, Verdict.UNSUPPORTED),
        reason=REMOVED,
    )


def _not_accepted(session: Session, job: Job, lost: Sequence[Result]) -> list[Result]:
    entries = projects.known_failures_in_force(session, job.project) if lost else []
    accepted = known_failures.indexed(
        entry for entry in entries if entry.cause != ANY and glob_matches(entry.cause, REMOVED)
    )
    return [old for old in lost if not accepted.matching(old.cell)]


def _gap(place: Place, cells: int) -> str:
    model, runtime, environment = place
    pattern = shlex.quote(str(CellPattern(device=model, runtime=runtime, environment=environment)))
    return (
        f"{counted(cells, 'cell')} of the baseline could not run, on {model} with {runtime} in the "
        f"environment {environment}. If that is gone for good, accept it with "
        f"`opfarm known add {pattern} --cause 'removed*' --reason ...`"
    )


def _required_models_left_out(
    session: Session, job: Job, required: Sequence[CellPattern], ran_on: set[str]
) -> list[str]:
    globs = [pattern.device for pattern in required if pattern.device != ANY]
    left_out = {
        device.model
        for device in devices.registered(session)
        if device.health is Health.OFFLINE
        and device.is_among(job.spec.devices)
        and any(glob_matches(glob, name) for glob in globs for name in (device.kind, device.model))
    }
    return [f"{model} is required, and is offline" for model in sorted(left_out - ran_on)]
