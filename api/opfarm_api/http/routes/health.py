from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from opfarm_api.http import metrics
from opfarm_api.http.access import READERS, FarmDep
from opfarm_models.messages.base import Message

router = APIRouter(tags=["operations"])


class ServerHealth(Message):
    status: Literal["ok"] = "ok"
    broker: Literal["up", "down"]


@router.get("/healthz")
def check_health(farm: FarmDep) -> ServerHealth:
    """503 while starting or without a database. Without a broker, jobs only start later."""
    farm.require_started()
    farm.database.ping()
    return ServerHealth(broker="up" if farm.broker_is_up else "down")


@router.get("/metrics", dependencies=[READERS], response_class=PlainTextResponse)
def get_metrics(farm: FarmDep) -> bytes:
    """In Prometheus's text format."""
    return metrics.render(farm)
