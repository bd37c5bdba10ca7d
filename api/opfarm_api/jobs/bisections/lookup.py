"""Which bisection speaks for a failure."""

from opfarm_api.jobs.bisections.creation import Subject
from opfarm_models.database import Session
from opfarm_models.messages.bisections import Mark, Outcome
from opfarm_models.queries import bisections
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.jobs import Job


def for_failure(session: Session, subject: Subject) -> list[tuple[Bisection, Job]]:
    """Its own, and then those of earlier failures that it continues. Newest first in each."""
    alike = bisections.of_cell(session, subject.result.cell_id)
    own = [(bisection, job) for bisection, job in alike if job.bisects == subject.id]
    earlier = [
        (bisection, job)
        for bisection, job in alike
        if job.bisects != subject.id and _may_speak_for(bisection, job, subject)
    ]
    unbroken = _failing_since(session, subject) if earlier else set()
    return own + [(bisection, job) for bisection, job in earlier if bisection.result_id in unbroken]


def _may_speak_for(bisection: Bisection, job: Job, subject: Subject) -> bool:
    target, failure = bisection.target, subject.failure
    return (
        bisection.follows_history
        and (bisection.outcome in (Outcome.FOUND, Outcome.AMBIGUOUS) or not job.state.ended)
        and target.symptom.cause == failure.cause
        and target.case in (failure.case_id, *failure.case_ids)
        and job.spec.accuracy == subject.result.job.spec.accuracy
    )


def _failing_since(session: Session, subject: Subject) -> set[int]:
    """The branch's earlier results, back to the last in which the case passed."""
    result, found = subject.result, set[int]()
    if result.branch:
        for each in bisections.sightings(
            session, result, subject.failure, result.branch, until=result
        ):
            if each.mark is Mark.GOOD:
                break
            found.add(each.result.id)
    return found
