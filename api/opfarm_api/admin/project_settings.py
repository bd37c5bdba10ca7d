"""Saving a project's settings and secrets."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from opfarm_api.ci import callbacks
from opfarm_api.ci.triggers import nightly
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs.planning import op_names, with_catalog_ops
from opfarm_models.messages.forges import NewSecret, SecretName, SecretView
from opfarm_models.messages.jobs import JobTemplate
from opfarm_models.messages.projects import ProjectSettings, ProjectView
from opfarm_models.queries import projects
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import Project, Secret


def save(farm: Farm, session: Session, project: str, settings: ProjectSettings) -> None:
    """A mistake is refused now, not found by the next pull request."""
    settings.require = with_catalog_ops(farm.catalog, settings.require)
    _check_template(farm, settings.job, "job")
    if settings.nightly and settings.nightly.job:
        _check_template(farm, settings.nightly.job, "nightly.job")
    for number, rule in enumerate(settings.forge.rules if settings.forge else []):
        op_names(farm.catalog, rule.ops, f"forge.rules.{number}.ops")
    if settings.nightly != projects.settings_of(session, project).nightly:
        nightly.set_alarm(session, project, settings.nightly)
    session.merge(Project(name=project, settings=settings))


def _check_template(farm: Farm, template: JobTemplate, field: str) -> None:
    op_names(farm.catalog, template.ops, f"{field}.ops")
    if template.callback:
        callbacks.require_allowed(farm, template.callback, f"{field}.callback")
    if template.build and template.build.commit:
        raise InvalidRequestError(
            "leave it out: it is the commit under test", f"{field}.build.commit"
        )


def view(session: Session, project: str) -> ProjectView:
    query = select(Secret.name, Secret.set_at).filter_by(project=project).order_by(Secret.name)
    secrets = [SecretView.model_validate(row) for row in session.execute(query)]
    settings = projects.settings_of(session, project)
    return ProjectView(name=project, settings=settings, secrets=secrets)


def set_secret(session: Session, project: str, name: SecretName, secret: NewSecret) -> None:
    value = secret.value.get_secret_value()
    session.merge(Secret(project=project, name=name, value=value, set_at=now()))


def remove_secret(session: Session, project: str, name: SecretName) -> None:
    session.execute(delete(Secret).filter_by(project=project, name=name))
