from fastapi import APIRouter, Request, Response

from opfarm_api.http.access import FarmDep, PathId
from opfarm_dashboard.rendering import render
from opfarm_models.queries import builds

router = APIRouter()


@router.get("/builds/{build_id}")
def show_build(request: Request, farm: FarmDep, build_id: PathId) -> Response:
    with farm.reading() as session:
        return render(request, "build.html", build=builds.view(session, build_id))
