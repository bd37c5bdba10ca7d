from fastapi import APIRouter

from opfarm_api.http.access import READERS, FarmDep, PathId, Submitter
from opfarm_api.jobs import bisecting
from opfarm_models.messages.bisections import BisectionRequest, BisectionView

router = APIRouter(tags=["bisections"])


@router.post("/failures/{failure_id}/bisect")
def bisect_failure(
    farm: FarmDep, token: Submitter, failure_id: PathId, asked: BisectionRequest | None = None
) -> BisectionView:
    """Find its first bad commit. A repeat gives the bisection that runs, or that has found it."""
    job_id = bisecting.start(farm, token, failure_id, asked or BisectionRequest())
    return bisecting.read(farm, job_id)


@router.get("/bisections/{job_id}", dependencies=[READERS])
def get_bisection(farm: FarmDep, job_id: PathId) -> BisectionView:
    """A bisection is a job, and is cancelled or approved as one."""
    return bisecting.read(farm, job_id)
