"""Accepting a request to bisect a failure, and showing how far a bisection is."""

from opfarm_api.core import tokens
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress, status, submission
from opfarm_api.jobs.bisections import creation, lookup
from opfarm_api.jobs.bisections.creation import Subject, is_same_commit
from opfarm_api.jobs.bisections.evidence import Evidence
from opfarm_models.database import Session
from opfarm_models.messages.bisections import BisectionRequest, BisectionView, Outcome, Suspects
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.results import FailureView
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.queries import results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.bisections import Bisection
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.results import FailureGroup
from opfarm_models.tables.tokens import Token

_UNDECIDED = (None, Outcome.TOO_RARE, Outcome.ERROR, Outcome.CANCELLED)


def start(farm: Farm, token: Token, failure_id: int, asked: BisectionRequest) -> int:
    """The id of a new bisection, or of one with these ends that runs or has found its commit."""
    tokens.require_right(token, Right.BUILDS)
    farm.require_started()
    with farm.scheduling() as session:
        existing(session, FailureGroup, failure_id, lock=True)  # So that a repeat sees the first.
        subject = Subject.of(session, failure_id)
        for bisection, job in lookup.for_failure(session, subject):
            is_usable = bisection.outcome is Outcome.FOUND or not job.state.ended
            if is_usable and _has_ends(bisection, asked):
                return job.id
        submission.limit_rate(farm, session, token)
        draft = creation.draft(farm, session, subject, asked)
        draft.job.submitter, draft.job.token_id = token.name, token.id
        draft.bisection.is_approved = token.role is Role.ADMIN
        draft.store(session)
        progress.plan(farm, session, draft.job)
        if farm.temporary:
            submission.refuse_waiting(session, draft.job)
        return draft.job.id


def _has_ends(bisection: Bisection, asked: BisectionRequest) -> bool:
    ends = (asked.good, bisection.good or bisection.target.goods[0]), (asked.bad, bisection.bad)
    return all(is_same_commit(given, own) for given, own in ends if given)


def read(farm: Farm, job_id: int) -> BisectionView:
    with farm.reading() as session:
        return _view(session, existing(session, Bisection, job_id), session.get_one(Job, job_id))


def failure(session: Session, failure_id: int) -> FailureView:
    """With the bisection that speaks for it."""
    shown = results.failure(session, failure_id)
    if found := lookup.for_failure(session, Subject.of(session, failure_id)):
        # An attempt that came to nothing must not hide an answer.
        best = min(found, key=lambda each: (each[1].state.ended, not each[0].answer))
        shown.bisection = _view(session, *best)
    return shown


def _view(session: Session, bisection: Bisection, job: Job) -> BisectionView:
    assert job.bisects
    outcome = bisection.outcome
    if job.state.ended and not outcome:
        outcome = Outcome.CANCELLED if job.phase is Phase.CANCELLED else Outcome.ERROR
    culprit = bisection.answer[0] if outcome is Outcome.FOUND else None
    return BisectionView(
        commit=culprit and culprit.commit,
        subject=culprit and culprit.subject,
        author=culprit and culprit.author,
        outcome=outcome,
        reason=job.reason if outcome else _progress(session, bisection, job),
        candidates=[] if culprit else bisection.answer,
        id=job.id,
        failure=job.bisects,
        case=bisection.target.case,
        good=bisection.good,
        bad=bisection.bad,
        commits=bisection.commits,
        builds=sum(step.is_new_build for step in bisection.steps),
        steps=bisection.steps,
        suspects=_suspects(bisection) if outcome in _UNDECIDED else None,
    )


def _suspects(bisection: Bisection) -> Suspects | None:
    if not bisection.listing:
        return None
    left = Evidence(bisection.listing, bisection.steps, bisection.target.runs).suspects
    return Suspects(count=len(left), oldest=left[0], newest=left[-1]) if left else None


def _progress(session: Session, bisection: Bisection, job: Job) -> str:
    waiting = status.view(session, job).reason
    if not bisection.steps:
        return waiting or "listing the commits"
    left = f"{counted(bisection.suspects or 0, 'commit')} left"
    return f"{left}; testing {bisection.steps[-1].commit[:10]}{waiting and f': {waiting}'}"
