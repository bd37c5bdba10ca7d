from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.http.access import FarmDep
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.filters import (
    MAX_PAGE,
    ProjectFilter,
    ViewFilter,
)
from opfarm_models.queries import history, matrix

router = APIRouter()


class TileChoice(ViewFilter):
    job: Id | None = None
    limit: int = Field(default=200, ge=1, le=MAX_PAGE)


@router.get("/cells")
def show_tile(request: Request, farm: FarmDep, choice: Annotated[TileChoice, Query()]) -> Response:
    """The cells behind one tile of the matrix, or of a job."""
    with farm.reading() as session:
        page = matrix.worst_first(session, choice, choice.job)
    return render(request, "square.html", choice=choice, page=page)


@router.get("/flaky")
def show_flaky(
    request: Request, farm: FarmDep, wanted: Annotated[ProjectFilter, Query()]
) -> Response:
    with farm.reading() as session:
        return render(request, "flaky.html", page=history.flaky_cells(session, wanted))
