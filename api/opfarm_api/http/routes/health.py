from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from opfarm_api.http import metrics
from opfarm_api.http.access import LIMITED_READS, READERS, FarmDep
from opfarm_models.messages.base import Message

router = APIRouter(tags=["operations"])


class ServerHealth(Message):
    status: Literal["ok"] = "ok"
    broker: Literal["up", "down"]


@router.get("/healthz")
def check_health(farm: FarmDep) -> ServerHealth:
    """503 while starting, without a database, or on a full disk. A lost broker only delays jobs."""
    farm.require_started()
    farm.require_room()
    farm.database.ping()
    return ServerHealth(broker="up" if farm.broker_is_up else "down")


@router.get("/metrics", dependencies=[LIMITED_READS, READERS], response_class=PlainTextResponse)
def get_metrics(farm: FarmDep) -> bytes:
    """In Prometheus's text format."""
    return metrics.render(farm)
