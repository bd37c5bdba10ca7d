from typing import Annotated

from fastapi import APIRouter, Path

from opfarm_api.http.access import ADMINS, READERS, TheFarm
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_api.jobs.planning import with_catalog_ops
from opfarm_models.messages.jobs import ProjectName
from opfarm_models.messages.pages import Page
from opfarm_models.messages.projects import ProjectRef, ProjectSettings, ProjectView
from opfarm_models.queries import projects
from opfarm_models.tables.projects import Project

router = APIRouter(prefix="/projects", tags=["projects"])

PathProject = Annotated[ProjectName, Path()]


@router.get("", dependencies=[READERS])
def list_projects(farm: TheFarm, pager: Pager, wanted: PageQuery) -> Page[ProjectRef]:
    with farm.reading() as session:
        return pager.of_list([ProjectRef(name=name) for name in projects.names(session)], wanted)


@router.get("/{project}", dependencies=[ADMINS])
def get_project(farm: TheFarm, project: PathProject) -> ProjectView:
    """For admins, since a repository's URL may hold a password."""
    with farm.reading() as session:
        return ProjectView(name=project, settings=projects.settings_of(session, project))


@router.put("/{project}", dependencies=[ADMINS])
def set_project(farm: TheFarm, project: PathProject, settings: ProjectSettings) -> ProjectView:
    settings.require = with_catalog_ops(farm.catalog, settings.require)
    with farm.writing() as session:
        return ProjectView.model_validate(session.merge(Project(name=project, settings=settings)))
