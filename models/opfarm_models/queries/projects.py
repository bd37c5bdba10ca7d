"""Projects and their known failures."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import ProjectFilter
from opfarm_models.messages.forges import SecretName
from opfarm_models.messages.known_failures import KnownFailureView
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.queries import paging
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import NO_BRANCH, Job
from opfarm_models.tables.projects import KnownFailure, Project, Secret


def settings_of(session: Session, name: str) -> ProjectSettings:
    project = session.get(Project, name)
    return project.settings if project else ProjectSettings()


def secret(session: Session, project: str, name: SecretName) -> str | None:
    return session.scalar(select(Secret.value).filter_by(project=project, name=name))


def names(session: Session) -> list[str]:
    return sorted(session.scalars(select(Project.name).union(select(Job.project))))


def branches(session: Session, project: str, asked: str | None) -> list[str]:
    """The branches that a view shows. Left open, it is the project's main line."""
    return [asked] if asked else [settings_of(session, project).default_branch, NO_BRANCH]


def known_failures_in_force(session: Session, project: str) -> list[KnownFailure]:
    query = select(KnownFailure).where(
        KnownFailure.project == project, KnownFailure.expires >= now().date()
    )
    return list(session.scalars(query.order_by(KnownFailure.id)))


def known_failures(session: Session, wanted: ProjectFilter) -> paging.Slice[KnownFailureView]:
    query = select(KnownFailure)
    if wanted.project:
        query = query.where(KnownFailure.project == wanted.project)
    found = paging.by_id(session, query, KnownFailure.id, wanted)
    return found.map(KnownFailureView.model_validate)
