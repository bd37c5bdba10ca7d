"""Saving a project's settings and secrets."""

from opfarm_api.ci.forges.kinds import ForgeKind
from opfarm_api.ci.triggers import nightly
from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import callbacks
from opfarm_models.database import Session
from opfarm_models.messages.flags import refusal_for_cases
from opfarm_models.messages.forges import SecretName
from opfarm_models.messages.jobs import JobTemplate
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.queries import projects
from opfarm_models.tables.projects import Project, Secret


def save(farm: Farm, session: Session, project: str, settings: ProjectSettings) -> None:
    """A mistake is refused now, not found by the next pull request."""
    catalog, own = farm.catalog, bool(settings.ops)
    settings.require = op_names.in_patterns(catalog, settings.require, has_other_ops=own)
    settings.accuracy = op_names.in_accuracy(catalog, settings.accuracy, has_other_ops=own)
    if settings.forge and settings.forge.kind not in list(ForgeKind):
        raise InvalidRequestError(f"must be one of {', '.join(ForgeKind)}", "forge.kind")
    _check_template(farm, settings.job, "job", has_own_ops=own)
    if settings.nightly and settings.nightly.job:
        _check_template(farm, settings.nightly.job, "nightly.job", has_own_ops=own)
    for number, rule in enumerate(settings.forge.rules if settings.forge else []):
        op_names.expand(farm.catalog, rule.ops, f"forge.rules.{number}.ops")
    is_rescheduled = settings.nightly != projects.settings_of(session, project).nightly
    row = session.merge(Project(name=project, settings=settings))
    if is_rescheduled:
        nightly.schedule(row)


def _check_template(farm: Farm, template: JobTemplate, field: str, *, has_own_ops: bool) -> None:
    if not has_own_ops:
        op_names.expand(farm.catalog, template.ops, f"{field}.ops")
    if refusal := refusal_for_cases(template.flags):
        raise InvalidRequestError(refusal, f"{field}.flags")
    if template.accuracy:
        template.accuracy = op_names.in_accuracy(
            farm.catalog, template.accuracy, f"{field}.accuracy", has_other_ops=has_own_ops
        )
    if template.callback:
        callbacks.require_allowed(farm, template.callback, f"{field}.callback")
    if template.build and template.build.commit:
        raise InvalidRequestError(
            "leave it out: it is the commit under test", f"{field}.build.commit"
        )


def remove_secret(session: Session, project: str, name: SecretName) -> None:
    if secret := session.get(Secret, (project, name)):
        session.delete(secret)
