from typing import Annotated

from fastapi import APIRouter, Depends, Request

from opfarm_api.ci.forges.kinds import ForgeKind
from opfarm_api.ci.triggers import webhooks
from opfarm_api.http.access import ADMINS, FarmDep, PathProject
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.forges import Receipt, TriggerRequest, TriggerView
from opfarm_models.messages.pages import Page
from opfarm_models.queries import triggers

router = APIRouter(tags=["webhooks"])


async def _raw_body(request: Request) -> bytes:
    return await request.body()


@router.post("/webhooks/{forge}")
def receive_webhook(
    farm: FarmDep, forge: ForgeKind, request: Request, body: Annotated[bytes, Depends(_raw_body)]
) -> Receipt:
    """A push or a pull request, in the forge's own format and signed in its own way."""
    return webhooks.receive(farm, forge, request.headers, body)


@router.get("/projects/{project}/triggers", dependencies=[ADMINS])
def list_triggers(
    farm: FarmDep, pager: Pager, project: PathProject, wanted: PageQuery
) -> Page[TriggerView]:
    """What came of the project's webhooks and nightly runs, newest first."""
    with farm.reading() as session:
        return pager(triggers.page(session, project, wanted))


@router.post("/projects/{project}/triggers", dependencies=[ADMINS], status_code=201)
def retest(farm: FarmDep, project: PathProject, wanted: TriggerRequest) -> TriggerView:
    with farm.writing() as session:
        return triggers.view(session, webhooks.request(session, project, wanted))
