"""Projects and their known failures."""

from collections.abc import Sequence

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, undefer

from opfarm_models.messages.filters import ProjectFilter
from opfarm_models.messages.forges import SecretName, SecretView
from opfarm_models.messages.known_failures import KnownFailureView
from opfarm_models.messages.projects import ProjectSettings, ProjectView
from opfarm_models.queries import latest, paging, results
from opfarm_models.queries.latest import LASTING
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import NO_BRANCH, Job
from opfarm_models.tables.projects import KnownFailure, Project, Secret
from opfarm_models.tables.results import Cell, Latest, Result


def settings_of(session: Session, name: str) -> ProjectSettings:
    project = session.get(Project, name)
    return project.settings if project else ProjectSettings()


def secrets(session: Session) -> Sequence[Secret]:
    return session.scalars(select(Secret).order_by(Secret.project, Secret.name)).all()


def view(session: Session, name: str) -> ProjectView:
    query = select(Secret.name, Secret.set_at).filter_by(project=name).order_by(Secret.name)
    views = [SecretView.model_validate(row) for row in session.execute(query)]
    return ProjectView(name=name, settings=settings_of(session, name), secrets=views)


def with_secret(session: Session, name: SecretName) -> Sequence[tuple[Project, Secret]]:
    query = select(Project, Secret).join(Secret, Secret.project == Project.name)
    return session.execute(query.where(Secret.name == name).order_by(Project.name)).all()


def due_for_nightly(session: Session) -> Sequence[str]:
    return session.scalars(select(Project.name).where(Project.next_nightly_at <= now())).all()


def names(session: Session) -> list[str]:
    return sorted(session.scalars(select(Project.name).union(select(Job.project))))


def branches(session: Session, project: str, asked: str | None) -> list[str]:
    """The branches that a view shows. Left open, it is the project's main line."""
    return [asked] if asked else [settings_of(session, project).default_branch, NO_BRANCH]


def known_failures_in_force(
    session: Session, project: str, *, with_cases: bool = False
) -> list[KnownFailure]:
    query = select(KnownFailure).where(
        KnownFailure.project == project, KnownFailure.expires >= now().date()
    )
    query = query.options(undefer(KnownFailure.cases)) if with_cases else query
    return list(session.scalars(query.order_by(KnownFailure.id)))


def known_failures(session: Session, wanted: ProjectFilter) -> paging.Slice[KnownFailureView]:
    query = select(KnownFailure)
    if wanted.project:
        query = query.where(KnownFailure.project == wanted.project)
    found = paging.by_id(session, query, KnownFailure.id, wanted)
    return found.map(KnownFailureView.model_validate)


def count_known_failures(session: Session, project: str) -> int:
    return session.scalars(select(func.count()).where(KnownFailure.project == project)).one()


def cell_values(session: Session, project: str, field: str) -> set[str]:
    query = select(getattr(Cell, field)).where(Cell.project == project).distinct()
    return set(session.scalars(query))


def failing_on_main(session: Session, project: str) -> Sequence[Result]:
    """The results that give the main line's cells their failures."""
    query = select(Latest).join(Cell).where(Cell.project == project, latest.is_failing())
    rows = session.scalars(query.where(Latest.branch.in_(branches(session, project, None))))
    return results.rows_by_id(
        session, [each for row in rows for each in row.sources or [row.result_id]]
    )


def recent_failing_jobs(session: Session, project: str, limit: int) -> Sequence[Job]:
    is_failing = Result.verdict.in_(LASTING) | Result.blocking
    query = (
        select(Job)
        .filter_by(project=project)
        .where(exists().where(Result.job_id == Job.id, is_failing))
    )
    return session.scalars(query.order_by(Job.id.desc()).limit(limit)).all()
