"""The `WorkKind` of timings. They store no results, so no matrix or gate sees them."""

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import phases
from opfarm_api.jobs.cases import work as case_work
from opfarm_api.jobs.timings import conclusion, planning
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.patterns import is_glob
from opfarm_models.messages.timings import TimingReport, TimingView
from opfarm_models.messages.workers import TimingWork, WorkResult
from opfarm_models.queries import projects, summaries, timings
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.timings import Timing
from opfarm_ops.vocabulary import Verdict

plan = planning.plan

_NOT_FOR_TIMINGS = ("suite", "explore", "large", "require", "classes", "block_on", "ops_files")
_PLACE = ("runtime", "environment", "device_kind", "device_model", "device_id", "versions")


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    for field in _NOT_FOR_TIMINGS:
        if getattr(spec, field):
            raise InvalidRequestError("a timing has no use for this; leave it out", field)
    if any(op.startswith(OWN) for op in spec.ops):
        raise InvalidRequestError("a project's own ops are not timed; name the catalog's", "ops")
    case_work.check(farm, session, spec)


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    work = _work(shard)
    if work.only_installs:
        following = planning.on_same_host(session, job, shard, work, origin.host)
        summaries.add_shards(session, job, [following])
        return
    if any(report.cell not in work.cases.cells for report in found.timings):
        raise InvalidRequestError("one is of a cell that this shard does not have", "timings")
    _store(session, job, work, origin, found.timings)


def split(job: Job, shard: Shard) -> list[Shard]:
    return []


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    return False


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    work = _work(shard)
    if work.only_installs:
        alone = planning.without_baseline(job, shard, work, reason)
        if planning.can_ever_run(session, job, alone):
            summaries.add_shards(session, job, [alone])
            return
    errors = [
        TimingReport(cell=cell, case="", verdict=Verdict.ERROR, reason=reason)
        for cell in work.cases.cells
    ]
    _store(session, job, work, origin, errors)


def finish(farm: Farm, session: Session, job: Job) -> None:
    rows = timings.rows_of_job(session, job.id)
    branches = [*projects.branches(session, job.project, None), *filter(None, [job.branch])]
    for row in rows:
        if row.seconds and row.device_kind != "cpu":
            row.cpu_seconds = timings.cpu_seconds(session, row, branches)
    views = [timings.view(row, job.branch, job.commit, job.pull_request) for row in rows]
    _note_left_out(farm, job, views)
    phases.conclude(session, job, *conclusion.conclude(job.spec, views))
    totals = conclusion.totals(views, job.spec.traces)
    job.summary = job.summary.model_copy(update={"timed": totals})


def _note_left_out(farm: Farm, job: Job, views: list[TimingView]) -> None:
    """What was asked for by name must not vanish from a green job."""
    if job.spec.cases:
        asked, seen = job.spec.cases, {each.case for each in views}
    else:
        asked = op_names.expand_known(farm.catalog, [op for op in job.spec.ops if not is_glob(op)])
        seen = {each.op for each in views}
    if left_out := [each for each in dict.fromkeys(asked) if each not in seen]:
        what = counted(len(left_out), "case" if job.spec.cases else "op")
        job.add_note(f"{what} did not run, or did not fit the filters; the first is {left_out[0]}")


def _store(
    session: Session, job: Job, work: TimingWork, origin: Origin, reports: list[TimingReport]
) -> None:
    shared = {name: getattr(origin, name) for name in _PLACE}
    shared |= {"project": job.project, "branch": job.history_branch, "commit_at": job.commit_at}
    shared |= {"job_id": job.id, "baseline_job": work.baseline and work.baseline.job}
    for report in reports:
        measured = {name: value for name, value in report if name != "cell"}
        session.add(Timing(**shared, **vars(report.cell), **measured))
    summaries.count_results(job, [], len(reports))


def _work(shard: Shard) -> TimingWork:
    assert isinstance(shard.work, TimingWork)
    return shard.work
