"""Triggers and their jobs."""

from collections.abc import Sequence
from enum import Enum, auto

from sqlalchemy import ColumnElement, exists, or_, select
from sqlalchemy.orm import Session, aliased

from opfarm_models.database import upsert
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.forges import TriggerState, TriggerView
from opfarm_models.queries import jobs, paging
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.triggers import Trigger, TriggerJob


def _has_job(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(
        TriggerJob.trigger_id == Trigger.id, TriggerJob.job_id == Job.id, *conditions
    )


_IS_STARTED = Trigger.state == TriggerState.STARTED
_IS_HELD = _has_job(Job.phase == Phase.HELD)
_IS_APPROVED = _has_job(~Job.baseline_only, Job.phase.not_in([Phase.HELD, Phase.CANCELLED]))
_IS_OVER = ~_has_job(~Job.baseline_only, jobs.IS_ACTIVE)

_NOTIFIED = Trigger.approval_notified


class TriggerStep(Enum):
    """What a trigger may need next, in the order that it is done."""

    START = auto()
    SPREAD_APPROVAL = auto()
    REPORT = auto()


def _needs() -> dict[TriggerStep, ColumnElement[bool]]:
    has_news = _NOTIFIED.is_(None) | (_NOTIFIED & ~_IS_HELD) | _IS_OVER
    return {
        TriggerStep.START: Trigger.state == TriggerState.RECEIVED,
        TriggerStep.SPREAD_APPROVAL: _IS_STARTED & _IS_HELD & _IS_APPROVED,
        TriggerStep.REPORT: _IS_STARTED & (has_news | (Trigger.resend_at <= now())),
    }


def _is_due() -> ColumnElement[bool]:
    """None of a project's triggers is, while its forge has asked for a pause."""
    other = aliased(Trigger)
    paused = select(other.project).where(other.paused_until > now())
    return (Trigger.not_before <= now()) & Trigger.project.not_in(paused)


def projects_with_work(session: Session) -> Sequence[str]:
    query = select(Trigger.project).where(or_(*_needs().values()), _is_due())
    return session.scalars(query.distinct()).all()


def due(session: Session, project: str, step: TriggerStep, limit: int) -> Sequence[Trigger]:
    query = select(Trigger).where(Trigger.project == project, _needs()[step], _is_due())
    return session.scalars(query.order_by(Trigger.id).limit(limit)).all()


def add(session: Session, project: str, **columns: object) -> int | None:
    """The new trigger's id, or None if the project has had this `delivery`."""
    insert = upsert(session, Trigger).values(project=project, **columns).on_conflict_do_nothing()
    return session.scalar(insert.returning(Trigger.id))


def _same_subject(trigger: Trigger) -> ColumnElement[bool]:
    return (
        (Trigger.project == trigger.project)
        & (Trigger.kind == trigger.kind)
        & (Trigger.subject == trigger.subject)
    )


def current(session: Session, trigger: Trigger) -> Trigger | None:
    """The latest to start for the same pull request or branch."""
    return session.scalar(select(Trigger).where(_same_subject(trigger), Trigger.is_current))


def last_tested_commit(session: Session, trigger: Trigger, other_than: str) -> str | None:
    """The newest of the same branch whose jobs all have a verdict."""
    query = select(Trigger.commit).where(
        _same_subject(trigger),
        Trigger.commit != other_than,
        _has_job(~Job.baseline_only),
        ~_has_job(~Job.baseline_only, ~jobs.HAS_VERDICT),
    )
    return session.scalar(query.order_by(Trigger.id.desc()).limit(1))


def baseline_candidates(session: Session, fleet: str | None, **columns: object) -> Sequence[Job]:
    """Triggers' jobs on the same fleet that have a verdict, or are baselines under way."""
    is_usable = jobs.HAS_VERDICT | (jobs.IS_ACTIVE & Job.baseline_only)
    query = select(Job).filter_by(**columns).join(TriggerJob).join(Trigger)
    query = query.where(is_usable, Trigger.fleet == fleet)
    return session.scalars(query.order_by(Job.id.desc())).all()


def jobs_of(session: Session, trigger: Trigger) -> list[Job]:
    query = select(Job).join(TriggerJob).where(TriggerJob.trigger_id == trigger.id)
    return list(session.scalars(query.order_by(Job.id)))


def judged_jobs(session: Session, trigger: Trigger) -> list[Job]:
    """Those of its own commit."""
    return [job for job in jobs_of(session, trigger) if not job.baseline_only]


def page(session: Session, project: str, wanted: Paging) -> paging.Slice[TriggerView]:
    query = select(Trigger).filter_by(project=project)
    found = paging.by_id(session, query, Trigger.id, wanted, newest_first=True)
    return found.map(lambda trigger: view(session, trigger))


def view(session: Session, trigger: Trigger) -> TriggerView:
    copied = {name: getattr(trigger, name) for name in TriggerView.model_fields.keys() - {"jobs"}}
    return TriggerView(**copied, jobs=[job.id for job in judged_jobs(session, trigger)])
