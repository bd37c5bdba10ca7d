from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from opfarm_api.http.access import FarmDep
from opfarm_api.scheduler import device_registry
from opfarm_dashboard.rendering import redirect, render
from opfarm_dashboard.sessions import ADMINS
from opfarm_models.messages.base import Name
from opfarm_models.queries import devices

router = APIRouter()


@router.get("/devices")
def show_devices(request: Request, farm: FarmDep) -> Response:
    with farm.reading() as session:
        return render(request, "devices.html", devices=devices.views(session))


@router.post("/devices", dependencies=[ADMINS])
def drain_or_resume(
    farm: FarmDep, device: Annotated[Name, Form()], drained: Annotated[bool, Form()]
) -> Response:
    device_registry.set_drained(farm, device, drained=drained)
    return redirect("/devices")
