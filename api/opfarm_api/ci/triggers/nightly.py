"""Scheduled runs. A night that the server slept through is made up for, once."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from croniter import CroniterError, croniter
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from opfarm_api.ci.triggers import webhooks
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_models.messages.forges import TriggerKind
from opfarm_models.messages.projects import Nightly
from opfarm_models.queries import projects
from opfarm_models.tables.base import now
from opfarm_models.tables.triggers import Alarm


def set_alarm(session: Session, project: str, nightly: Nightly | None) -> None:
    if nightly:
        session.merge(Alarm(project=project, due_at=next_after(nightly, now())))
    else:
        session.execute(delete(Alarm).filter_by(project=project))


def next_after(nightly: Nightly, moment: datetime) -> datetime:
    try:
        zone = ZoneInfo(nightly.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        problem = "the server knows no such zone; write it as Asia/Shanghai"
        raise InvalidRequestError(problem, "nightly.timezone") from None
    # A sixth field would be seconds.
    if len(nightly.schedule.split()) in (1, 5):
        with suppress(CroniterError, ValueError):
            due: datetime = croniter(nightly.schedule, moment.astimezone(zone)).get_next(datetime)
            return due
    problem = "must be five cron fields that name a day that comes, such as `0 2 * * *`"
    raise InvalidRequestError(problem, "nightly.schedule")


def ring(farm: Farm) -> None:
    with farm.reading() as session:
        alarms = session.scalars(select(Alarm).where(Alarm.due_at <= now())).all()
    for alarm in alarms:
        with farm.writing() as session:
            settings = projects.settings_of(session, alarm.project)
            webhooks.store(
                session,
                alarm.project,
                kind=TriggerKind.NIGHTLY,
                subject=settings.default_branch,
                forced=True,
                # The same on every replica that saw this alarm, so only one is stored.
                delivery=f"nightly {alarm.due_at.isoformat()}",
            )
            set_alarm(session, alarm.project, settings.nightly)
