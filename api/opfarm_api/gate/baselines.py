"""Finding the results that a job is compared with."""

from collections import Counter

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, aliased, contains_eager

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.gate import changes
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import Change, Conclusion
from opfarm_models.messages.results import Difference
from opfarm_models.queries import matrix, paging, result_writer, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import CellKey, Result
from opfarm_ops.vocabulary import Verdict


def fix(session: Session, job: Job) -> None:
    """Check a new job's baseline, and pin it to what has run so far."""
    baseline = job.spec.baseline
    if isinstance(baseline, int) and not session.get(Job, baseline):
        raise InvalidRequestError(f"there is no job {baseline}", "baseline")
    if not isinstance(baseline, str):
        return
    job.baseline_until = session.scalar(select(func.max(Result.id))) or 0
    branches = matrix.branches(session, job.project)
    if baseline in branches:
        return
    absent = f"the project {job.project} has no results on the branch {baseline}"
    if branches and baseline != job.branch:  # A misspelt baseline would pass every gate.
        raise InvalidRequestError(f"{absent}; it has {', '.join(branches[:20])}", "baseline")
    job.notes = [*job.notes, f"{absent} yet, so no failure can be told to be new"]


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
    return other.conclusion in (None, Conclusion.ERROR) or not other.tally.counts


def results_for(session: Session, job: Job) -> dict[CellKey, Result]:
    if isinstance(job.spec.baseline, int):
        return _by_cell(session, Result.job_id == job.spec.baseline)
    own, old = aliased(Result), aliased(Result)
    newest = (
        select(old.id)
        .where(old.cell_id == own.cell_id, old.branch == job.spec.baseline)
        .where(old.id <= job.baseline_until, old.verdict != Verdict.ERROR)
        .order_by(old.ran_at.desc(), old.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    return _by_cell(session, Result.id.in_(select(newest).where(own.job_id == job.id)))


def _by_cell(session: Session, which: ColumnElement[bool]) -> dict[CellKey, Result]:
    query = select(Result).join(Result.cell).options(contains_eager(Result.cell)).where(which)
    return {result.cell.key: result for result in session.scalars(query.order_by(Result.id))}


def case_changes(session: Session, before: Result | None, after: Result) -> dict[str, Change]:
    quiet = after.counts.keys() <= {Verdict.PASS, Verdict.UNSUPPORTED}
    if quiet and (not before or _ran_alike(before, after)):
        return {}
    earlier = result_writer.case_verdicts(session, before) if before else {}
    return changes.of_cases(earlier, result_writer.case_verdicts(session, after))


def _ran_alike(one: Result, other: Result) -> bool:
    return (one.case_list, one.outcomes) == (other.case_list, other.outcomes)


def compare(
    session: Session, job_id: int, baseline_id: int, wanted: Paging
) -> paging.Slice[Difference]:
    """Any two jobs, after the fact: the cells with a change, `new` first."""
    earlier, later = (
        _by_cell(session, Result.job_id == existing(session, Job, one).id)
        for one in (baseline_id, job_id)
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
