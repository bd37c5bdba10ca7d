from typing import Any

from fastapi import APIRouter, Depends, Response

from opfarm_api.http.access import WORKERS, FarmDep, PathId
from opfarm_api.http.concurrency import AtMost
from opfarm_api.scheduler import build_tasks, claims, device_registry, reports
from opfarm_models.messages.builds import BuildClaim, BuildReport, BuildTask
from opfarm_models.messages.workers import (
    ClaimRequest,
    Heartbeat,
    HeartbeatReply,
    Lease,
    Registration,
    ShardReport,
    ShardReturn,
)

router = APIRouter(prefix="/worker", tags=["workers"], dependencies=[WORKERS])

_OR_NOTHING: dict[int | str, dict[str, Any]] = {204: {"description": "There is nothing to do"}}
# Heartbeats have no limit: these leave threads and connections free for them.
_CLAIMS = [Depends(AtMost(4))]
_REPORTS = [Depends(AtMost(4))]
_OTHERS = [Depends(AtMost(4))]


@router.post("/register", status_code=204, dependencies=_OTHERS)
def register_device(farm: FarmDep, registration: Registration) -> None:
    device_registry.register(farm, registration)


@router.post("/heartbeat")
def send_heartbeat(farm: FarmDep, beat: Heartbeat) -> HeartbeatReply:
    return device_registry.heartbeat(farm, beat)


@router.post("/goodbye", status_code=204, dependencies=_OTHERS)
def say_goodbye(farm: FarmDep, request: ClaimRequest) -> None:
    device_registry.goodbye(farm, request.device)


@router.post("/claim", response_model=Lease, responses=_OR_NOTHING, dependencies=_CLAIMS)
def claim_shard(farm: FarmDep, request: ClaimRequest) -> Lease | Response:
    return claims.claim(farm, request) or Response(status_code=204)


@router.post("/shards/{shard_id}/report", status_code=204, dependencies=_REPORTS)
def report_shard(farm: FarmDep, shard_id: PathId, report: ShardReport) -> None:
    reports.accept(farm, shard_id, report)


@router.post("/shards/{shard_id}/return", status_code=204, dependencies=_REPORTS)
def return_shard(farm: FarmDep, shard_id: PathId, message: ShardReturn) -> None:
    reports.accept_return(farm, shard_id, message)


@router.post("/builds/claim", response_model=BuildTask, responses=_OR_NOTHING, dependencies=_OTHERS)
def claim_build(farm: FarmDep, request: BuildClaim) -> BuildTask | Response:
    return build_tasks.claim(farm, request) or Response(status_code=204)


@router.post("/builds/{order_id}/report", status_code=204, dependencies=_OTHERS)
def report_build(farm: FarmDep, order_id: PathId, report: BuildReport) -> None:
    build_tasks.accept(farm, order_id, report)
