from typing import Any

from fastapi import APIRouter, Response

from opfarm_api.builds import orders
from opfarm_api.http.access import WORKERS, PathId, TheFarm
from opfarm_api.scheduling import claims, presence, reports
from opfarm_models.messages.builds import BuildClaim, BuildOrder, BuildReport
from opfarm_models.messages.workers import (
    Claim,
    Heartbeat,
    HeartbeatReply,
    Lease,
    Registration,
    ShardReport,
    ShardReturn,
)

router = APIRouter(prefix="/worker", tags=["workers"], dependencies=[WORKERS])

_OR_NOTHING: dict[int | str, dict[str, Any]] = {204: {"description": "There is nothing to do"}}


@router.post("/register", status_code=204)
def register_device(farm: TheFarm, registration: Registration) -> None:
    presence.register(farm, registration)


@router.post("/heartbeat")
def send_heartbeat(farm: TheFarm, beat: Heartbeat) -> HeartbeatReply:
    return presence.heartbeat(farm, beat)


@router.post("/goodbye", status_code=204)
def say_goodbye(farm: TheFarm, request: Claim) -> None:
    presence.goodbye(farm, request.device)


@router.post("/claim", response_model=Lease, responses=_OR_NOTHING)
def claim_shard(farm: TheFarm, request: Claim) -> Lease | Response:
    return claims.claim(farm, request) or Response(status_code=204)


@router.post("/shards/{shard_id}/report", status_code=204)
def report_shard(farm: TheFarm, shard_id: PathId, report: ShardReport) -> None:
    reports.accept(farm, shard_id, report)


@router.post("/shards/{shard_id}/return", status_code=204)
def return_shard(farm: TheFarm, shard_id: PathId, message: ShardReturn) -> None:
    reports.take_back(farm, shard_id, message)


@router.post("/builds/claim", response_model=BuildOrder, responses=_OR_NOTHING)
def claim_build(farm: TheFarm, request: BuildClaim) -> BuildOrder | Response:
    return orders.claim(farm, request) or Response(status_code=204)


@router.post("/builds/{order_id}/report", status_code=204)
def report_build(farm: TheFarm, order_id: PathId, report: BuildReport) -> None:
    orders.accept(farm, order_id, report)
