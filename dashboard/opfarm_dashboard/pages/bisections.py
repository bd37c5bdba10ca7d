from fastapi import APIRouter, Request, Response

from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import bisecting, status
from opfarm_dashboard.rendering import render

router = APIRouter()


@router.get("/bisections/{job_id}")
def show_bisection(request: Request, farm: FarmDep, job_id: PathId) -> Response:
    bisection = bisecting.read(farm, job_id)
    return render(request, "bisection.html", bisection=bisection, job=status.read(farm, job_id))
