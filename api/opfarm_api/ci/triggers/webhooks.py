"""Storing a trigger. Nothing here calls the forge, so that the reply is quick."""

from dataclasses import asdict

from opfarm_api.ci.forges import events, signatures
from opfarm_api.ci.forges.kinds import ForgeKind
from opfarm_api.ci.forges.signatures import Headers
from opfarm_api.core.errors import InvalidRequestError, UnauthorizedError
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.forges import (
    Receipt,
    SecretName,
    TriggerKind,
    TriggerRequest,
)
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.queries import projects, triggers
from opfarm_models.tables.triggers import Trigger


def receive(farm: Farm, kind: ForgeKind, headers: Headers, body: bytes) -> Receipt:
    """Several projects may share a repository, such as one for each of its back ends."""
    signers = _signers(farm, kind, headers, body)
    if not (event := events.read(kind, headers, body)):
        return Receipt(note="this event calls for no test")
    named = {
        project: settings
        for project, settings in signers.items()
        if settings.forge and settings.forge.path.casefold() == event.repository.casefold()
    }
    if not named:
        # No error: a group's webhook tells of all its repositories, and one that fails is disabled.
        return Receipt(note=f"no project with this secret has the forge.path {event.repository}")
    is_push, branch = event.kind is TriggerKind.PUSH, event.merges_into or event.subject
    wanted = [p for p, settings in named.items() if not is_push or settings.tests(branch)]
    if not wanted:
        return Receipt(note="this branch is not among forge.branches")
    facts = {name: value for name, value in asdict(event).items() if name != "repository"}
    with farm.writing() as session:
        stored = [
            trigger for project in wanted if (trigger := triggers.add(session, project, **facts))
        ]
    return Receipt(triggers=stored, note="" if stored else "this was delivered before")


def _signers(
    farm: Farm, kind: ForgeKind, headers: Headers, body: bytes
) -> dict[str, ProjectSettings]:
    with farm.reading() as session:
        rows = farm.secrets.by_project(session, SecretName.WEBHOOK)
    signers = {
        project.name: project.settings
        for project, secret in rows
        if project.settings.forge
        and project.settings.forge.kind == kind
        and signatures.is_signed(kind, headers, body, secret)
    }
    if not signers:
        raise UnauthorizedError(f"it is not signed with the webhook secret of a project on {kind}")
    return signers


def request(session: Session, project: str, wanted: TriggerRequest) -> Trigger:
    settings = projects.settings_of(session, project)
    if not settings.forge:
        raise InvalidRequestError(f"the project {project} has no forge; see `opfarm project set`")
    merges_into = events.queue_target(wanted.branch or "")
    if wanted.branch and not settings.tests(merges_into or wanted.branch):
        raise InvalidRequestError("it is not among the project's forge.branches", "branch")
    kind = TriggerKind.PUSH if wanted.branch else TriggerKind.PULL_REQUEST
    subject = wanted.branch or str(wanted.pull_request)
    trigger = Trigger(
        project=project, kind=kind, subject=subject, merges_into=merges_into, forced=True
    )
    session.add(trigger)
    session.flush()
    return trigger
