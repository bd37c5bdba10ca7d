"""Keeping a project's list of known failures."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import chain

from opfarm_api.core import op_names, tokens
from opfarm_api.core.errors import ConflictError, InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate.excuses import EVERY_CASE, cause_of, has_cause_like
from opfarm_api.gate.pattern_index import PatternIndex
from opfarm_api.gate.pattern_names import refuse_misspelt
from opfarm_models.database import Session, lock
from opfarm_models.messages.known_failures import DisableList, KnownFailureSpec
from opfarm_models.messages.patterns import CellPattern
from opfarm_models.messages.reports import Symptom
from opfarm_models.messages.tokens import Right
from opfarm_models.queries import cases, projects, results
from opfarm_models.queries.latest import LASTING
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Result
from opfarm_models.tables.tokens import Token
from opfarm_ops.vocabulary import WRONG, Verdict

DEFAULT_LIFE = timedelta(days=90)
MAX_PER_PROJECT = 5000
_JOBS_SEARCHED = 10


def require_editor(token: Token) -> None:
    """An entry changes what every gate lets through, as a branch's history does."""
    tokens.require_right(token, Right.BRANCHES)


def indexed(entries: Iterable[KnownFailure]) -> PatternIndex[KnownFailure]:
    return PatternIndex(entries, lambda entry: entry.pattern)


def add(
    farm: Farm, session: Session, token: Token, spec: KnownFailureSpec, *, only_first: bool = False
) -> KnownFailure:
    """A repeat gives the entry that is there. `only_first` refuses one in other words, too."""
    entry = KnownFailure(**_columns(farm, session, token, spec))
    limit_to(session, entry, _made_for(session, entry, spec.job))
    _lock_list(session, spec.project)
    earlier = [e for e in projects.known_failures_in_force(session, spec.project) if _has(e, entry)]
    for each in earlier:
        if (each.reason, each.link, each.expires) == (entry.reason, entry.link, entry.expires):
            return each
    if earlier and only_first:
        raise ConflictError(f"{earlier[0].author} has marked it already: {earlier[0].reason}")
    _store(session, entry)
    session.flush()
    return entry


def _lock_list(session: Session, project: str) -> None:
    """So that the second of two requests at one moment sees the entries of the first."""
    lock(session, f"known failures of {project}")


def _has(earlier: KnownFailure, entry: KnownFailure) -> bool:
    """Whether it has the same pattern and cause, and was made for all the same failures."""
    if (earlier.pattern, earlier.cause) != (entry.pattern, entry.cause):
        return False
    return all(
        (earlier.cases or {}).get(cell, {}).get(case) == symptom
        for cell, failing in (entry.cases or {}).items()
        for case, symptom in failing.items()
    )


def add_list(farm: Farm, session: Session, token: Token, listed: DisableList) -> list[KnownFailure]:
    """The entries for the tests that had none in force."""
    _lock_list(session, listed.project)
    covered = {str(e.pattern) for e in projects.known_failures_in_force(session, listed.project)}
    shared = listed.model_dump(include={"project", "link", "expires"})
    added = []
    for test in listed.tests:
        pattern = CellPattern(test=test.name, device=listed.device)
        if str(pattern) not in covered:
            covered.add(str(pattern))
            spec = KnownFailureSpec(**shared, pattern=pattern, reason=test.reason or listed.reason)
            added.append(entry := KnownFailure(**_columns(farm, session, token, spec)))
            _store(session, entry)
    limit_each(session, added, projects.failing_on_main(session, listed.project))
    session.flush()
    return added


def _store(session: Session, entry: KnownFailure) -> None:
    if projects.count_known_failures(session, entry.project) >= MAX_PER_PROJECT:
        raise InvalidRequestError(f"a project may have {MAX_PER_PROJECT} known failures", "project")
    session.add(entry)


def replace(
    farm: Farm, session: Session, token: Token, entry_id: int, spec: KnownFailureSpec
) -> KnownFailure:
    """A new reason or date leaves it with the failures that it was made for."""
    columns = _columns(farm, session, token, spec)
    entry = existing(session, KnownFailure, entry_id)
    is_same = all(getattr(entry, name) == columns[name] for name in ("project", "pattern", "cause"))
    for name, value in columns.items():
        setattr(entry, name, value)
    if spec.job or not is_same:
        limit_to(session, entry, _made_for(session, entry, spec.job))
    return entry


def narrow(session: Session, token: Token, entry_id: int) -> KnownFailure:
    """Limit an entry to the failures that the main line has now."""
    require_editor(token)
    entry = existing(session, KnownFailure, entry_id)
    limit_to(session, entry, projects.failing_on_main(session, entry.project))
    return entry


def limit_to(session: Session, entry: KnownFailure, candidates: Iterable[Result]) -> None:
    """With no failure among them, it takes those of the main line's next job that has any."""
    entry.cases, entry.limited_at = _failures(session, entry, candidates), now()
    entry.causes = sorted(
        {cause_of(each) for cell in entry.cases.values() for each in cell.values()}
    )


def limit_each(
    session: Session, entries: Sequence[KnownFailure], candidates: Iterable[Result]
) -> None:
    index = indexed(entries)
    matching: dict[KnownFailure, list[Result]] = {entry: [] for entry in entries}
    for result in candidates:
        for entry in index.matching(result.cell):
            matching[entry].append(result)
    for entry, own in matching.items():
        limit_to(session, entry, own)


def _failures(
    session: Session, entry: KnownFailure, candidates: Iterable[Result]
) -> dict[int, dict[str, Symptom]]:
    found: dict[int, dict[str, Symptom]] = {}
    matching = (each for each in candidates if entry.pattern.matches(each.cell))
    for result in sorted(matching, key=lambda each: each.order):
        may_lack_kernel = result.blocking or result.has_lost_cases
        counted = LASTING | {Verdict.UNSUPPORTED} if may_lack_kernel else LASTING
        symptoms = cases.symptoms(session, result)
        failing = {
            case: symptom if symptom.verdict in WRONG else Symptom(verdict=symptom.verdict)
            for case, symptom in symptoms.items()
            if symptom.verdict in counted and has_cause_like(entry.cause, symptom)
        }
        if len(failing) == result.cases and WRONG.isdisjoint(result.counts) and failing:
            failing = {EVERY_CASE: next(iter(failing.values()))}
        # What an older result says of a case stands only until that case runs again.
        ran = {case for case, symptom in symptoms.items() if symptom.verdict is not Verdict.ERROR}
        older = {
            case: each for case, each in found.get(result.cell_id, {}).items() if case not in ran
        }
        found[result.cell_id] = older | failing
    return {cell: failing for cell, failing in found.items() if failing}


def _made_for(session: Session, entry: KnownFailure, job_id: int | None) -> Sequence[Result]:
    """The job's failures, or the main line's, or else those of the latest job that has any."""
    if job_id:
        job = existing(session, Job, job_id)
        found = results.not_passed(session, job_id) if job.project == entry.project else []
        if not _failures(session, entry, found):
            problem = f"job {job_id} has no failure of this project, pattern and cause"
            raise InvalidRequestError(problem, "job")
        return found
    recent = projects.recent_failing_jobs(session, entry.project, _JOBS_SEARCHED)
    sources = chain(
        [projects.failing_on_main(session, entry.project)],
        (results.not_passed(session, job.id) for job in recent),
    )
    return next((found for found in sources if _failures(session, entry, found)), [])


def _columns(
    farm: Farm, session: Session, token: Token, spec: KnownFailureSpec
) -> dict[str, object]:
    require_editor(token)
    today = now().date()
    if spec.expires and spec.expires < today:
        raise InvalidRequestError(f"{spec.expires} has passed; today is {today}", "expires")
    [pattern] = op_names.in_patterns(farm.catalog, [spec.pattern], has_other_ops=True)
    refuse_misspelt(farm.catalog, session, spec.project, pattern)
    given = {name: value for name, value in spec if name != "job"}
    expires = spec.expires or today + DEFAULT_LIFE
    return {**given, "pattern": pattern, "expires": expires, "author": token.name}


def remove(session: Session, token: Token, entry_id: int) -> None:
    require_editor(token)
    session.delete(existing(session, KnownFailure, entry_id, lock=True))
