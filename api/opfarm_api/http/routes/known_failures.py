from typing import Annotated

from fastapi import APIRouter, Query

from opfarm_api.gate import known_failures
from opfarm_api.http.access import READERS, Editor, FarmDep, PathId
from opfarm_api.http.paging import Pager
from opfarm_models.messages.filters import ProjectFilter
from opfarm_models.messages.known_failures import DisableList, KnownFailureSpec, KnownFailureView
from opfarm_models.messages.pages import Page
from opfarm_models.queries import projects

router = APIRouter(prefix="/known-failures", tags=["known failures"])


@router.get("", dependencies=[READERS])
def list_known_failures(
    farm: FarmDep, pager: Pager, wanted: Annotated[ProjectFilter, Query()]
) -> Page[KnownFailureView]:
    with farm.reading() as session:
        return pager(projects.known_failures(session, wanted))


@router.post("", status_code=201)
def add_known_failure(farm: FarmDep, token: Editor, spec: KnownFailureSpec) -> KnownFailureView:
    with farm.writing() as session:
        return KnownFailureView.model_validate(known_failures.add(farm, session, token, spec))


@router.post("/import")
def import_disable_list(
    farm: FarmDep, token: Editor, listed: DisableList
) -> list[KnownFailureView]:
    """Gives the entries that were added. A test that has one in force gets no second."""
    with farm.writing() as session:
        entries = known_failures.add_list(farm, session, token, listed)
        return [KnownFailureView.model_validate(entry) for entry in entries]


@router.put("/{entry_id}")
def replace_known_failure(
    farm: FarmDep, token: Editor, entry_id: PathId, spec: KnownFailureSpec
) -> KnownFailureView:
    with farm.writing() as session:
        entry = known_failures.replace(farm, session, token, entry_id, spec)
        return KnownFailureView.model_validate(entry)


@router.post("/{entry_id}/narrow")
def narrow_known_failure(farm: FarmDep, token: Editor, entry_id: PathId) -> KnownFailureView:
    """Limit it to the failures that the project's main line has now."""
    with farm.writing() as session:
        return KnownFailureView.model_validate(known_failures.narrow(session, token, entry_id))


@router.delete("/{entry_id}", status_code=204)
def remove_known_failure(farm: FarmDep, token: Editor, entry_id: PathId) -> None:
    with farm.writing() as session:
        known_failures.remove(session, token, entry_id)
