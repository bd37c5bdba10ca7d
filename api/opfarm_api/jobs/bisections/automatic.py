"""Starting bisections when a project's main branch newly fails."""

from collections.abc import Iterator
from datetime import timedelta

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs.bisections import creation
from opfarm_api.jobs.bisections.creation import Subject
from opfarm_models.causes import Cause, by_urgency
from opfarm_models.database import Session
from opfarm_models.messages.bisections import BisectionRequest, Mark
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import bisections, projects, results
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase

PRIORITY = -50
MOST_FOR_A_JOB = 3
MOST_IN_A_DAY = 10
# Of one cause, in the search for one that is new.
_FAILURES_READ = 5


def start_for(farm: Farm, session: Session, job: Job) -> None:
    """For a job that may just have ended. The sweeper plans what this stores."""
    if job.phase is not Phase.DONE or job.source is not Source.FARM or not job.commit:
        return
    settings = projects.settings_of(session, job.project)
    if not settings.bisect or job.history_branch != settings.default_branch:
        return
    today = bisections.count_automatic(session, job.project, since=now() - timedelta(days=1))
    room = min(MOST_FOR_A_JOB, MOST_IN_A_DAY - today)
    for started, subject in enumerate(_new_failures(session, job)):
        if started >= room:
            limits = f"{MOST_FOR_A_JOB} for a job and {MOST_IN_A_DAY} in a day"
            job.add_note(f"further new failures are not bisected, since the limit is {limits}")
            return
        try:
            draft = creation.draft(farm, session, subject, BisectionRequest(priority=PRIORITY))
        except InvalidRequestError as error:
            job.add_note(f"failure {subject.id} is not bisected: {error.message}")
            continue
        draft.job.submitter, draft.job.spec.wait = f"job {job.id}", True
        draft.store(session)
        job.add_note(f"job {draft.job.id} bisects failure {subject.id}")


def _new_failures(session: Session, job: Job) -> Iterator[Subject]:
    """One for each cause."""
    for cause in by_urgency(results.notable_of_job(session, job.id)):
        if subject := next((s for s in _subjects(session, cause) if _is_new(session, s)), None):
            yield subject


def _subjects(session: Session, cause: Cause) -> Iterator[Subject]:
    failures = [
        each.failure
        for each in cause.findings
        if each.failure and each.change is not Change.STILL and not each.result.known_failure
    ]
    return (Subject.of(session, failure.id) for failure in failures[:_FAILURES_READ])


def _is_new(session: Session, subject: Subject) -> bool:
    """Whether it passed at the commit before, and no bisection starts from there already."""
    result, failure = subject.result, subject.failure
    seen = bisections.sightings(session, result, failure, result.branch or "", until=result)
    last = next(seen, None)
    if not last or last.mark is Mark.BAD or not last.job.commit:
        return False
    # Jobs may end out of order, so that each of two commits is the first to be seen to fail.
    is_taken = any(
        other.target.symptom.cause == failure.cause and other.target.goods[0] == last.job.commit
        for other, _ in bisections.of_cell(session, result.cell_id)
    )
    return not is_taken and not creation.is_same_commit(last.job.commit, result.job.commit)
