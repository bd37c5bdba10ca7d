"""Scheduled runs. A night that the server slept through is made up for, once."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from croniter import CroniterError, croniter

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_models.messages.forges import TriggerKind
from opfarm_models.messages.projects import Nightly
from opfarm_models.queries import projects, triggers
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import Project


def schedule(project: Project) -> None:
    nightly = project.settings.nightly
    project.next_nightly_at = next_after(nightly, now()) if nightly else None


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


def run_due(farm: Farm) -> None:
    with farm.reading() as session:
        due = projects.due_for_nightly(session)
    for_each(farm, "project", due, partial(_start, farm))


def _start(farm: Farm, name: str) -> None:
    with farm.writing() as session:
        project = existing(session, Project, name, lock=True)
        if not project.next_nightly_at or project.next_nightly_at > now():
            return  # Another replica has just started it.
        branch = project.settings.default_branch
        triggers.add(session, name, kind=TriggerKind.NIGHTLY, subject=branch, forced=True)
        schedule(project)
