"""Finding the results that a job is compared with."""

from collections import Counter

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.gate import changes
from opfarm_models.database import Session
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import Change, Conclusion
from opfarm_models.messages.results import Difference
from opfarm_models.queries import baselines, matrix, paging, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result
from opfarm_ops.vocabulary import Verdict


def pin(session: Session, job: Job) -> None:
    """Check a new job's baseline, and pin it to what has run so far."""
    baseline = job.spec.baseline
    if isinstance(baseline, int) and not session.get(Job, baseline):
        raise InvalidRequestError(f"there is no job {baseline}", "baseline")
    if not isinstance(baseline, str):
        return
    job.baseline_until = baselines.newest_result_id(session)
    branches = matrix.branches(session, job.project)
    if baseline in branches:
        return
    absent = f"the project {job.project} has no results on the branch {baseline}"
    if branches and baseline != job.branch:  # A misspelt baseline would pass every gate.
        raise InvalidRequestError(f"{absent}; it has {', '.join(branches[:20])}", "baseline")
    job.add_note(f"{absent} yet, so no failure can be told to be new")


def unfinished(session: Session, job: Job) -> bool:
    other = session.get(Job, job.spec.baseline) if isinstance(job.spec.baseline, int) else None
    return other is not None and not other.state.ended


def broke_down(session: Session, job: Job, before: Result | None) -> bool:
    """Whether the baseline lacks a cell's cases through a mishap, and not by what it asked for."""
    if before:
        return Verdict.ERROR in before.counts or before.verdict is Verdict.ERROR
    other = session.get(Job, job.spec.baseline) if isinstance(job.spec.baseline, int) else None
    if other is None:
        return False
    return other.conclusion in (None, Conclusion.ERROR) or not other.summary.counts


def case_changes(session: Session, before: Result | None, after: Result) -> dict[str, Change]:
    quiet = after.counts.keys() <= {Verdict.PASS, Verdict.UNSUPPORTED}
    if quiet and (not before or _ran_alike(before, after)):
        return {}
    earlier = results.case_verdicts(session, before) if before else {}
    return changes.of_cases(earlier, results.case_verdicts(session, after))


def _ran_alike(one: Result, other: Result) -> bool:
    return (one.case_list, one.outcomes) == (other.case_list, other.outcomes)


def compare(
    session: Session, job_id: int, baseline_id: int, wanted: Paging
) -> paging.Slice[Difference]:
    """Any two jobs, after the fact: the cells with a change, `new` first."""
    earlier, later = (
        baselines.of_job(session, existing(session, Job, one).id) for one in (baseline_id, job_id)
    )
    found = []
    for key, after in later.items():
        cases = Counter(case_changes(session, earlier.get(key), after).values())
        if change := changes.overall(cases):
            found.append((change, cases, after.id, earlier[key].id if key in earlier else 0))
    found.sort(key=lambda item: list(Change).index(item[0]))
    page = paging.by_position(found, wanted)
    views = results.views_by_id(session, [id_ for item in page.items for id_ in item[2:]])
    items = [
        Difference(change=change, cases=cases, result=views[new], baseline=views.get(old))
        for change, cases, new, old in page.items
    ]
    return paging.Slice(items, page.cursor)
