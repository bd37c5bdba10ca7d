from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from opfarm_api import tokens
from opfarm_api.http.access import TheFarm
from opfarm_api.scheduling import presence
from opfarm_dashboard.rendering import redirect, render
from opfarm_dashboard.visitors import Actor
from opfarm_models.messages.base import Name
from opfarm_models.queries import devices

router = APIRouter()


@router.get("/devices")
def show_devices(request: Request, farm: TheFarm) -> Response:
    with farm.reading() as session:
        return render(request, "devices.html", devices=devices.views(session))


@router.post("/devices")
def drain_or_resume(
    farm: TheFarm, actor: Actor, device: Annotated[Name, Form()], drained: Annotated[bool, Form()]
) -> Response:
    tokens.require_role(actor.token)
    presence.set_drained(farm, device, drained=drained)
    return redirect("/devices")
