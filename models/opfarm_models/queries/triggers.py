"""Triggers and their jobs."""

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import Paging
from opfarm_models.messages.forges import TriggerState, TriggerView
from opfarm_models.messages.jobs import JobState
from opfarm_models.queries import jobs, paging
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.triggers import Trigger, TriggerJob


def has_job(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(
        TriggerJob.trigger_id == Trigger.id, TriggerJob.job_id == Job.id, *conditions
    )


_IS_STARTED = Trigger.state == TriggerState.STARTED
_IS_HELD = has_job(Job.needs_approval.is_(True))
_IS_APPROVED = has_job(~Job.baseline_only, ~Job.needs_approval, Job.state != JobState.CANCELLED)
_IS_OVER = ~has_job(~Job.baseline_only, jobs.IS_ACTIVE)

IS_NEW = Trigger.state == TriggerState.RECEIVED
IS_PARTLY_APPROVED = _IS_STARTED & _IS_HELD & _IS_APPROVED
HAS_NEWS = _IS_STARTED & (Trigger.told_held.is_(None) | (Trigger.told_held & ~_IS_HELD) | _IS_OVER)


def same_subject(trigger: Trigger) -> ColumnElement[bool]:
    return (
        (Trigger.project == trigger.project)
        & (Trigger.kind == trigger.kind)
        & (Trigger.subject == trigger.subject)
    )


def current(session: Session, trigger: Trigger) -> Trigger | None:
    """The latest to start for the same pull request or branch."""
    return session.scalar(select(Trigger).where(same_subject(trigger), Trigger.is_current))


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
