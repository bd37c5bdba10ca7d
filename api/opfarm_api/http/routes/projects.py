from fastapi import APIRouter

from opfarm_api.admin import project_settings
from opfarm_api.gate import kept_cases, kept_traces
from opfarm_api.http.access import ADMINS, READERS, Editor, FarmDep, PathId, PathProject
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.base import Name
from opfarm_models.messages.forges import NewSecret, SecretName
from opfarm_models.messages.kept_cases import CasesToKeep, KeptCaseView
from opfarm_models.messages.pages import Page
from opfarm_models.messages.projects import ProjectRef, ProjectSettings, ProjectView
from opfarm_models.messages.traces import KeptTraceView, TraceToKeep
from opfarm_models.queries import projects
from opfarm_models.queries.kept_cases import page as page_of_cases

router = APIRouter(prefix="/projects", tags=["projects"])


@router.get("", dependencies=[READERS])
def list_projects(farm: FarmDep, pager: Pager, wanted: PageQuery) -> Page[ProjectRef]:
    with farm.reading() as session:
        return pager.of_list([ProjectRef(name=name) for name in projects.names(session)], wanted)


@router.get("/{project}", dependencies=[ADMINS])
def get_project(farm: FarmDep, project: PathProject) -> ProjectView:
    """For admins, since a repository's URL may hold a password."""
    with farm.reading() as session:
        return projects.view(session, project)


@router.put("/{project}", dependencies=[ADMINS])
def set_project(farm: FarmDep, project: PathProject, settings: ProjectSettings) -> ProjectView:
    with farm.writing() as session:
        project_settings.save(farm, session, project, settings)
        return projects.view(session, project)


@router.put("/{project}/secrets/{name}", dependencies=[ADMINS], status_code=204)
def set_secret(farm: FarmDep, project: PathProject, name: SecretName, secret: NewSecret) -> None:
    with farm.writing() as session:
        farm.secrets.set(session, project, name, secret.value.get_secret_value())


@router.delete("/{project}/secrets/{name}", dependencies=[ADMINS], status_code=204)
def remove_secret(farm: FarmDep, project: PathProject, name: SecretName) -> None:
    with farm.writing() as session:
        project_settings.remove_secret(session, project, name)


@router.get("/{project}/cases", dependencies=[READERS])
def list_kept_cases(
    farm: FarmDep, pager: Pager, project: PathProject, wanted: PageQuery
) -> Page[KeptCaseView]:
    with farm.reading() as session:
        return pager(page_of_cases(session, project, wanted))


@router.post("/{project}/cases")
def keep_cases(
    farm: FarmDep, token: Editor, project: PathProject, wanted: CasesToKeep
) -> list[KeptCaseView]:
    """Add them to the project's regular jobs. Gives the entries that are new."""
    return kept_cases.add(farm, token, project, wanted)


@router.delete("/{project}/cases/{entry_id}", status_code=204)
def remove_kept_case(farm: FarmDep, _: Editor, project: PathProject, entry_id: PathId) -> None:
    with farm.writing() as session:
        kept_cases.remove(session, project, entry_id)


@router.get("/{project}/traces", dependencies=[READERS])
def list_kept_traces(
    farm: FarmDep, pager: Pager, project: PathProject, wanted: PageQuery
) -> Page[KeptTraceView]:
    with farm.reading() as session:
        return pager.of_list(kept_traces.of_project(session, project), wanted)


@router.post("/{project}/traces")
def keep_trace(
    farm: FarmDep, token: Editor, project: PathProject, wanted: TraceToKeep
) -> KeptTraceView:
    """Add its calls to the project's regular jobs. It replaces any trace of the same name."""
    return kept_traces.keep(farm, token, project, wanted)


@router.delete("/{project}/traces/{name}", status_code=204)
def remove_kept_trace(farm: FarmDep, _: Editor, project: PathProject, name: Name) -> None:
    with farm.writing() as session:
        kept_traces.remove(session, project, name)
