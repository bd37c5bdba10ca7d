from contextlib import suppress

from fastapi import APIRouter, Response

from opfarm_api.core.errors import ConflictError
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import submission
from opfarm_dashboard.drafts import IdempotencyKey
from opfarm_dashboard.rendering import redirect
from opfarm_dashboard.sessions import ADMINS, Actor

router = APIRouter()


@router.post("/jobs/{job_id}/cancel")
def cancel(farm: FarmDep, actor: Actor, job_id: PathId) -> Response:
    return redirect(f"/jobs/{submission.cancel(farm, actor.token, job_id).id}")


@router.post("/jobs/{job_id}/rerun")
def rerun(farm: FarmDep, actor: Actor, job_id: PathId, key: IdempotencyKey) -> Response:
    return redirect(f"/jobs/{submission.rerun(farm, actor.token, job_id, key).id}")


@router.post("/jobs/{job_id}/approve", dependencies=[ADMINS])
def approve(farm: FarmDep, job_id: PathId) -> Response:
    with suppress(ConflictError):  # As after a second click. Its page tells what became of it.
        submission.approve(farm, job_id)
    return redirect(f"/jobs/{job_id}")
