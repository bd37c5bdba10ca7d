"""Reviewing a job's results once they are all in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from opfarm_api.gate import baselines, changes
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change, Conclusion
from opfarm_models.messages.patterns import CellPattern, glob_matches
from opfarm_models.queries import jobs, projects
from opfarm_models.queries.baselines import results_for
from opfarm_models.queries.results import (
    case_verdicts,
    rows_by_id,
    rows_of_job,
    view,
)
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import CellKey, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict


@dataclass
class Review:
    conclusion: Conclusion = Conclusion.SUCCESS
    reason: str = ""
    # These have new failures that would block, had a rerun confirmed them.
    unconfirmed: list[Result] = field(default_factory=list)


def review(
    session: Session, job: Job, substitutes: Iterable[tuple[CellKey, Result]] = ()
) -> Review:
    """Set each result's `change`, `known_failure_id` and `blocking`, and weigh them up.

    `substitutes` serve for cells that the baseline lacks.
    """
    results = rows_of_job(session, job.id)
    earlier = dict(substitutes) | results_for(session, job) if job.spec.baseline else None
    known = projects.known_failures_in_force(session, job.project)
    required = [*job.spec.require, *projects.settings_of(session, job.project).require]
    unconfirmed = []
    for result in results:
        if earlier is None:
            offending = _failing_cases(session, job, result)
        else:
            offending = _new_cases(session, job, earlier.get(result.cell.key), result)
        offending = _unexcused(result, offending, known)
        proven = offending if earlier is None else offending - _unconfirmed_cases(result)
        result.blocking = bool(proven) or _misses_requirement(result, required)
        if offending and not result.blocking:
            unconfirmed.append(result)
    _point_out_fixed(job, results, known)
    unjudged = [
        result
        for result in results
        if result.change is Change.UNKNOWN
        and result.verdict in job.spec.fail_on
        and not result.known_failure_id
        and baselines.broke_down(session, job, (earlier or {}).get(result.cell.key))
    ]
    return Review(*_weigh(job, results, unconfirmed, unjudged), unconfirmed)


def review_import(session: Session, job: Job, batches: Iterable[list[Result]]) -> Review:
    """Keeps no result beyond its batch, and looks only at those that did not pass."""
    known = projects.known_failures_in_force(session, job.project)
    required = projects.settings_of(session, job.project).require
    for batch in batches:
        ids = [result.id for result in batch if result.verdict is not Verdict.PASS]
        with session.no_autoflush:
            for result in rows_by_id(session, ids):
                offending = _unexcused(result, _failing_cases(session, job, result), known)
                result.blocking = bool(offending) or _misses_requirement(result, required)
    summary = jobs.summarize(session, job.id)
    if summary.blocking:
        return Review(Conclusion.FAILURE, counted(summary.blocking, "failing test"))
    if errors := summary.counts.get(Verdict.ERROR):
        return Review(Conclusion.ERROR, f"{counted(errors, 'test')} could not be run")
    return (
        Review() if Verdict.PASS in summary.counts else Review(Conclusion.ERROR, "no test passed")
    )


def _failing_cases(session: Session, job: Job, result: Result) -> set[str]:
    if result.counts.keys().isdisjoint(job.spec.fail_on):
        return set()
    cases = case_verdicts(session, result)
    return {case for case, verdict in cases.items() if verdict in job.spec.fail_on}


def _new_cases(session: Session, job: Job, before: Result | None, result: Result) -> set[str]:
    by_case = baselines.case_changes(session, before, result)
    result.change = changes.overall(by_case.values())
    for group in result.failures:
        group.change = changes.overall(map(by_case.get, group.summary.case_ids))
    if result.change is not Change.NEW:
        return set()
    # A kernel that has gone is a regression, though one that was never there is no failure.
    counting = {*job.spec.fail_on, Verdict.UNSUPPORTED}
    verdicts = case_verdicts(session, result)
    return {c for c, change in by_case.items() if change is Change.NEW and verdicts[c] in counting}


def _unconfirmed_cases(result: Result) -> set[str]:
    failures = (group.summary for group in result.failures)
    doubtful = (f for f in failures if f.verdict in KERNEL_FAULTS and not f.confirmed)
    return {case for failure in doubtful for case in failure.case_ids}


def _unexcused(result: Result, cases: set[str], known: list[KnownFailure]) -> set[str]:
    result.known_failure_id = None
    if result.verdict in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.ERROR) and not cases:
        return cases
    causes = {case: g.summary.cause for g in result.failures for case in g.summary.case_ids}
    for entry in (entry for entry in known if entry.pattern.matches(result.cell)):
        if any(glob_matches(entry.cause, cause) for cause in {*causes.values(), result.reason}):
            result.known_failure_id = result.known_failure_id or entry.id
        cases = {c for c in cases if not glob_matches(entry.cause, causes.get(c, result.reason))}
    return cases


def _misses_requirement(result: Result, required: list[CellPattern]) -> bool:
    if result.verdict in (Verdict.PASS, Verdict.ERROR):
        return False
    return any(pattern.matches(result.cell) for pattern in required)


def _point_out_fixed(job: Job, results: Sequence[Result], known: list[KnownFailure]) -> None:
    for entry in known:
        verdicts = {result.verdict for result in results if entry.pattern.matches(result.cell)}
        verdicts.discard(Verdict.UNSUPPORTED)
        fixed = verdicts == {Verdict.PASS}
        if fixed:
            job.add_note(f"known failure {entry.id} ({entry.pattern}) passes now")
        if verdicts and job.history_branch is not None:
            entry.passed_in = job.id if fixed else None


def _weigh(
    job: Job, results: Sequence[Result], unconfirmed: list[Result], unjudged: list[Result]
) -> tuple[Conclusion, str]:
    if blocking := [result for result in results if result.blocking]:
        all_new = all(result.change is Change.NEW for result in blocking)
        return Conclusion.FAILURE, _listing(blocking, "new failure" if all_new else "failing cell")
    # A rerun has only the cells that failed, so it may well lack a required one.
    for pattern in [] if job.rerun_of else job.spec.require:
        if not any(pattern.matches(result.cell) for result in results):
            return Conclusion.FAILURE, f"no cell that ran matches the requirement {pattern}"
    if errors := [r for r in results if Verdict.ERROR in (r.verdict, *r.counts)]:
        return Conclusion.ERROR, f"{_listing(errors, 'error')}: {errors[0].reason[:500]}"
    if unconfirmed:
        return Conclusion.ERROR, _listing(unconfirmed, "unconfirmed new failure")
    if unjudged:
        failing = counted(len(unjudged), "failing cell")
        return Conclusion.ERROR, f"{failing}, for which the baseline broke and has no result"
    if not any(Verdict.PASS in result.counts for result in results):
        return Conclusion.ERROR, "no case passed"
    if unknown := [result for result in results if result.change is Change.UNKNOWN]:
        lacking = counted(len(unknown), "failing cell")
        return Conclusion.SUCCESS, f"no new failure, but the baseline lacks cases of {lacking}"
    return Conclusion.SUCCESS, "no new failure" if job.spec.baseline else ""


def _listing(results: list[Result], noun: str) -> str:
    more = f", and {len(results) - 1:,} more" if len(results) > 1 else ""
    return f"{counted(len(results), noun)}: {view(results[0]).label}{more}"
