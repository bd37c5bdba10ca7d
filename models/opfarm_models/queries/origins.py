"""Since when failures have stood, for many at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, tuple_
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.bisections import Mark
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.outlines import Origin, Seen
from opfarm_models.queries import bisections, cases, projects, results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import FailureGroup, Result
from opfarm_ops.vocabulary import Verdict

# Older results of a cell are not read.
RESULTS_READ = 100


class _History(NamedTuple):
    """Where to look for what came before a job."""

    branches: tuple[str, ...]
    baseline_job: int | None = None


class _Outcomes(NamedTuple):
    """What gives a result's cases their verdicts. Most of a cell's results have the same."""

    cases: int
    case_list: str
    outcomes: str
    revised_outcomes: str | None


class _Run(NamedTuple):
    job_id: int
    outcomes: _Outcomes


def of_failures(session: Session, failure_ids: Collection[int]) -> dict[int, Origin]:
    """By their cases and not their cells, since a pass of other cases says nothing of these."""
    if not failure_ids:
        return {}
    owners = select(FailureGroup.result_id).where(results.among(FailureGroup.id, failure_ids))
    failed = session.scalars(results.whole_results().where(Result.id.in_(owners))).all()
    runs = _runs_before(session, failed)
    every_run = [run for some in runs.values() for run in some]
    of_runs = select(Job).where(results.among(Job.id, {run.job_id for run in every_run}))
    jobs = {job.id: job for job in session.scalars(of_runs)}
    # These are never stored. They only lend `Result`'s reading of the letters.
    readers = {each: Result(**each._asdict()) for each in {run.outcomes for run in every_run}}
    cases.load_lists(session, readers.values())

    def sightings(result: Result, group: FailureGroup) -> Iterator[tuple[Job, Mark]]:
        marks: dict[_Outcomes, Mark | None] = {}
        for job_id, outcomes in runs[result.id]:
            if outcomes not in marks:
                marks[outcomes] = bisections.mark_in(session, readers[outcomes], group.summary)
            job, mark = jobs.get(job_id), marks[outcomes]
            if job and mark and _says_of(result, group, job, mark):
                yield job, mark

    return {
        group.id: _origin(result.job, group.change, sightings(result, group))
        for result in failed
        for group in result.failures
        if group.id in failure_ids
    }


def _says_of(result: Result, group: FailureGroup, earlier: Job, mark: Mark) -> bool:
    """A pass says nothing if it was judged by another accuracy, or may have been luck."""
    spec = result.job.spec
    is_sure = earlier.spec.accuracy == spec.accuracy and group.summary.verdict is not Verdict.FLAKY
    return earlier.spec.has_flags_of(spec, result.cell.runtime) and (mark is Mark.BAD or is_sure)


def _origin(job: Job, change: Change | None, newest_first: Iterable[tuple[Job, Mark]]) -> Origin:
    first_bad = Seen(job.id, job.commit)
    for earlier, mark in newest_first:
        if mark is Mark.GOOD:
            return Origin(first_bad, Seen(earlier.id, earlier.commit))
        if change is Change.NEW:  # The case was wrong before, but not as badly.
            break
        first_bad = Seen(earlier.id, earlier.commit)
    return Origin(first_bad, None)


def _runs_before(session: Session, failed: Iterable[Result]) -> dict[int, list[_Run]]:
    """By result, newest first. What was reported later is left out, so the answer lasts."""
    by_job: dict[Job, list[int]] = defaultdict(list)
    for result in failed:
        by_job[result.job].append(result.id)
    by_history: dict[_History, list[int]] = defaultdict(list)
    for job, ids in by_job.items():
        by_history[_history(session, job)] += ids
    found: dict[int, list[_Run]] = defaultdict(list)
    for history, ids in by_history.items():
        for result_id, run in _runs_in(session, history, ids):
            found[result_id].append(run)
    return found


def _history(session: Session, job: Job) -> _History:
    if job.history_branch:
        return _History((job.history_branch,))
    baseline = job.spec.baseline
    named = baseline if isinstance(baseline, str) else job.branch
    branches = tuple(projects.branches(session, job.project, named))
    return _History(branches, baseline if isinstance(baseline, int) else None)


def _runs_in(session: Session, history: _History, ids: list[int]) -> Iterator[tuple[int, _Run]]:
    own, old = aliased(Result), aliased(Result)
    order = (old.commit_at, old.ran_at, old.id)
    is_older = tuple_(*order) < tuple_(own.commit_at, own.ran_at, own.id)
    is_earlier: ColumnElement[bool] = old.branch.in_(history.branches)
    is_earlier &= own.branch.is_(None) | is_older
    if history.baseline_job:
        is_earlier |= old.job_id == history.baseline_job
    age = func.row_number().over(partition_by=own.id, order_by=[each.desc() for each in order])
    ranked = (
        select(own.id.label("own"), old.id.label("old"), age.label("age"))
        .join(old, (old.cell_id == own.cell_id) & (old.id < own.id))
        .where(results.among(own.id, ids), is_earlier)
        .subquery()
    )
    columns = (getattr(Result, name) for name in _Outcomes._fields)
    query = select(ranked.c.own, Result.job_id, *columns).join(Result, Result.id == ranked.c.old)
    query = query.where(ranked.c.age <= RESULTS_READ).order_by(ranked.c.age)
    for result_id, job_id, *outcomes in session.execute(query):
        yield result_id, _Run(job_id, _Outcomes(*outcomes))
