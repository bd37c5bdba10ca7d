"""The `WorkKind` of explorations. Only a find can fail one: what its regular cases show cannot."""

from opfarm_api.core import op_names
from opfarm_api.core.catalogs import catalog_of
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate.baselines import Baseline
from opfarm_api.gate.cells import Assessment
from opfarm_api.gate.review import Review
from opfarm_api.jobs import phases
from opfarm_api.jobs.cases import retests
from opfarm_api.jobs.cases import work as case_work
from opfarm_api.jobs.explorations import planning
from opfarm_models.database import Session
from opfarm_models.messages.explorations import Explored
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change, JobSpec
from opfarm_models.messages.kernels import Blame
from opfarm_models.messages.patterns import is_glob
from opfarm_models.messages.workers import ExploreWork, WorkResult
from opfarm_models.queries import cases, result_writer, results, summaries
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Phase, Shard
from opfarm_models.tables.results import Result
from opfarm_ops.catalog import Catalog
from opfarm_ops.vocabulary import WRONG

plan = planning.plan

_NOT_FOR_EXPLORATIONS = ("suite", "cases", "large", "branch", "pull_request", "baseline", "require")
_NOTES = {
    Change.STILL: "regular cases fail in {}. Those are no finds",
    Change.UNKNOWN: "in {}, the framework refuses mutants on the CPU too. They may be invalid",
}


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    for field in _NOT_FOR_EXPLORATIONS:
        if getattr(spec, field):
            problem = "an exploration makes its own cases, and has no branch or gate"
            raise InvalidRequestError(f"{problem}; leave this out", field)
    case_work.check(farm, session, spec)


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    if not isinstance(work := shard.work, ExploreWork):
        case_work.record(farm, session, job, shard, origin, found)
        return
    if len(found.searches) != len(work.searches):
        raise InvalidRequestError("there must be one for each cell of the shard", "searches")
    for reports, change in ((found.cells, Change.STILL), (found.finds, Change.NEW)):
        case_work.refuse_other_cells(work.regular, reports)
        result_writer.extend(session, job, origin, reports, change)
    explored = _explored(job)
    is_reached = found.mutants or all(search.is_closed for search in found.searches)
    reached = planning.subject(work.regular.cells[0].op, shard) if is_reached else None
    job.explored = Explored(
        mutants=explored.mutants + found.mutants,
        not_reached=[each for each in explored.not_reached if each != reached],
        trouble=explored.trouble,
    )
    successors = planning.successors(session, job, shard, work, found.searches)
    summaries.add_shards(session, job, successors)
    # A long exploration has thousands of shards, and only the open ones need their bulk.
    regular = work.regular.model_copy(update={"cells": work.regular.cells[:1], "named": []})
    shard.work = ExploreWork(regular=regular, searches=[])


def split(job: Job, shard: Shard) -> list[Shard]:
    return []


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    return False


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    if not isinstance(shard.work, ExploreWork):
        case_work.abandon(session, job, shard, origin, reason)
    elif reason != phases.OUT_OF_TIME:
        subject = planning.subject(shard.work.regular.cells[0].op, shard)
        job.explored = _explored(job).model_copy(update={"trouble": f"{subject}: {reason}"})


def finish(farm: Farm, session: Session, job: Job) -> None:
    review, catalog = Review(session, job), catalog_of(farm, job)
    assessed = [
        _assess(catalog, session, review, each) for each in results.rows_of_job(session, job.id)
    ]
    if checks := retests.shards_for(session, job, review, Baseline(session, job), assessed):
        summaries.add_shards(session, job, checks)
        job.phase = Phase.CONFIRMING
        return
    review.finish(assessed, earlier_cells=[])
    review.findings.has_baseline, review.findings.gaps = True, _gaps(catalog, job)
    for change, note in _NOTES.items():
        if cells := sum(change in each.changes.values() for each in assessed):
            job.add_note(note.format(counted(cells, "cell")))
    phases.conclude_by_review(session, job, review)


def _assess(catalog: Catalog, session: Session, review: Review, result: Result) -> Assessment:
    found, op = review.assess(result), catalog.ops.get(result.cell.op)
    verdicts = cases.verdicts(session, result)
    found.changes = {case: Change.STILL for case, each in verdicts.items() if each in WRONG}
    for failure in (group.summary for group in result.failures if group.change is Change.NEW):
        # Only an elementwise mutant is valid for sure. Elsewhere the framework may know of a rule
        # that the op's reference does not check.
        is_refused = failure.blame is Blame.FRAMEWORK and failure.cause.startswith("raises")
        change = Change.UNKNOWN if is_refused and not (op and op.elementwise) else Change.NEW
        found.changes |= dict.fromkeys(failure.case_ids, change)
    found.blocking = {case for case in found.blocking if found.changes.get(case) is Change.NEW}
    return found


def _gaps(catalog: Catalog, job: Job) -> list[str]:
    """Running out of time is an error for an op that was asked for by name."""
    explored = _explored(job)
    if explored.trouble:
        return [f"the farm could not explore {explored.trouble}"]
    if not job.started_at:
        return ["its time ended before it got a device, so nothing was explored"]
    if not explored.not_reached:
        return [] if explored.mutants else ["no regular case passed, so none could be mutated"]
    first, more = explored.not_reached[0], len(explored.not_reached) - 1
    problem = f"its time ended before it reached {first}" + f" and {more:,} more" * bool(more)
    named = op_names.expand(catalog, [op for op in job.spec.ops if not is_glob(op)])
    if not explored.mutants or any(each.split()[0] in named for each in explored.not_reached):
        return [problem]
    job.add_note(problem)
    return []


def _explored(job: Job) -> Explored:
    return job.explored or Explored()
