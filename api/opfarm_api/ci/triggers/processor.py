"""The chore that moves triggers along.

One replica at a time has a project's turn, so that its forge sees the calls in order.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from sqlalchemy import ColumnElement, or_, select

from opfarm_api.ci.forges.factory import connect
from opfarm_api.ci.outbound import locks, retries
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.ci.triggers import baseline_jobs, commit_status, job_creation
from opfarm_api.ci.triggers.context import TriggerContext
from opfarm_api.core.farm import Farm
from opfarm_models.database import OUTAGES
from opfarm_models.messages.forges import SecretName, TriggerState
from opfarm_models.queries import projects, triggers
from opfarm_models.tables.base import now
from opfarm_models.tables.triggers import Trigger

log = logging.getLogger(__name__)

# Then the other projects have their turn.
_TRIGGERS_A_STEP = 20
_STEPS: tuple[tuple[ColumnElement[bool], Callable[[TriggerContext, Trigger], None]], ...] = (
    (triggers.IS_NEW, job_creation.start),
    (triggers.IS_PARTLY_APPROVED, job_creation.spread_approval),
    (triggers.HAS_NEWS, commit_status.report),
)


def attend(farm: Farm) -> None:
    if farm.starting:
        return
    waiting = or_(*(condition for condition, _ in _STEPS))
    query = select(Trigger.project).where(waiting, Trigger.not_before <= now()).distinct()
    with farm.reading() as session:
        names = session.scalars(query).all()
    for project in names:
        with locks.taking(farm, f"triggers of {project}") as turn:
            if turn:
                with _round(farm, turn, project) as round_:
                    _go_round(round_, project)
                with turn.writing() as session:
                    baseline_jobs.cancel_unneeded(session, project)


@contextmanager
def _round(farm: Farm, turn: locks.HeldTurn, project: str) -> Iterator[TriggerContext]:
    with farm.reading() as session:
        settings = projects.settings_of(session, project)
        token = projects.secret(session, project, SecretName.FORGE_TOKEN) or ""
    forge = connect(settings.forge, token, turn.keep) if settings.forge else nullcontext()
    with forge as repository:
        yield TriggerContext(farm, turn, settings, repository)


def _go_round(round_: TriggerContext, project: str) -> None:
    for condition, step in _STEPS:
        query = select(Trigger).where(Trigger.project == project, Trigger.not_before <= now())
        with round_.farm.reading() as session:
            due = session.scalars(
                query.where(condition).order_by(Trigger.id).limit(_TRIGGERS_A_STEP)
            ).all()
        for trigger in due:
            if (error := _attempt(round_, step, trigger)) and error.pause_for_all:
                round_.turn.rest(error.pause_for_all)
                return


def _attempt(
    round_: TriggerContext, step: Callable[[TriggerContext, Trigger], None], trigger: Trigger
) -> CallError | None:
    try:
        step(round_, trigger)
    except CallError as error:
        log.warning("trigger=%d %s", trigger.id, error)
        failure = error
    except (locks.TurnLostError, *OUTAGES):
        raise
    except Exception:  # One bad trigger must not hold up all those behind it.
        log.exception("trigger=%d failed", trigger.id)
        failure = CallError("an unexpected error; see the server's log", is_refusal=True)
    else:
        return None
    _postpone(round_, trigger, failure)
    return failure


def _postpone(round_: TriggerContext, trigger: Trigger, error: CallError) -> None:
    with round_.turn.writing() as session:
        row = session.get_one(Trigger, trigger.id)
        if retries.postpone(row, error):
            return
        if row.state is TriggerState.RECEIVED:
            job_creation.give_up(session, row)
        elif all(job.state.ended for job in triggers.judged_jobs(session, row)):
            row.state = TriggerState.ABANDONED
