"""Moving triggers along, in the background.

One replica at a time has a project's lock, so that its forge sees the calls in order.
"""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from opfarm_api.ci.forges.factory import connect
from opfarm_api.ci.outbound import retries
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.ci.triggers import baseline_jobs, commit_status, job_creation
from opfarm_api.ci.triggers.context import TriggerContext
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_models.database import OUTAGES
from opfarm_models.messages.forges import SecretName, TriggerState
from opfarm_models.queries import projects, triggers
from opfarm_models.queries.triggers import TriggerStep
from opfarm_models.tables.triggers import Trigger

log = logging.getLogger(__name__)

# Then the other projects are served.
_TRIGGERS_A_STEP = 20
_ACTIONS: dict[TriggerStep, Callable[[TriggerContext, Trigger], None]] = {
    TriggerStep.START: job_creation.start,
    TriggerStep.SPREAD_APPROVAL: job_creation.spread_approval,
    TriggerStep.REPORT: commit_status.report,
}


def process_due(farm: Farm) -> None:
    if farm.starting:
        return
    with farm.reading() as session:
        names = triggers.projects_with_work(session)
    for_each(farm, "project", names, partial(_process_if_free, farm))


def _process_if_free(farm: Farm, project: str) -> None:
    with farm.database.try_lock(f"triggers of {project}") as renew:
        if renew:
            _process_project(farm, renew, project)


def _process_project(farm: Farm, renew_lock: Callable[[], object], project: str) -> None:
    with farm.reading() as session:
        settings = projects.settings_of(session, project)
        token = farm.secrets.get(session, project, SecretName.FORGE_TOKEN) or ""
    forge = connect(settings.forge, token, renew_lock) if settings.forge else nullcontext()
    with forge as repository:
        context = TriggerContext(farm, renew_lock, settings, repository)
        for step in TriggerStep:
            _process_step(context, project, step)
    with context.writing() as session:
        baseline_jobs.cancel_unneeded(session, project)


def _process_step(context: TriggerContext, project: str, step: TriggerStep) -> None:
    with context.farm.reading() as session:
        due = triggers.due(session, project, step, _TRIGGERS_A_STEP)
    for trigger in due:
        if (error := _try(context, _ACTIONS[step], trigger)) and error.pause_for_all:
            return


def _try(
    context: TriggerContext, step: Callable[[TriggerContext, Trigger], None], trigger: Trigger
) -> CallError | None:
    try:
        step(context, trigger)
    except CallError as error:
        log.warning("trigger=%d %s", trigger.id, error)
        failure = error
    except OUTAGES:
        raise
    except Exception:  # One bad trigger must not hold up all those behind it.
        log.exception("trigger=%d failed", trigger.id)
        failure = CallError("an unexpected error; see the server's log", is_refusal=True)
    else:
        return None
    _postpone(context, trigger, failure)
    return failure


def _postpone(context: TriggerContext, trigger: Trigger, error: CallError) -> None:
    with context.writing() as session:
        row = session.get_one(Trigger, trigger.id)
        if retries.postpone(row, error):
            return
        if row.state is TriggerState.RECEIVED:
            job_creation.abandon(session, row)
        elif all(job.state.ended for job in triggers.judged_jobs(session, row)):
            row.state = TriggerState.ABANDONED
