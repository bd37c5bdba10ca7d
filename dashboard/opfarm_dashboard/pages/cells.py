from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.core import op_names
from opfarm_api.gate import standing
from opfarm_api.http.access import FarmDep
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.filters import (
    MAX_PAGE,
    ProjectFilter,
    ViewFilter,
)
from opfarm_models.queries import history, matrix, paging

router = APIRouter()


class TileChoice(ViewFilter):
    job: Id | None = None
    limit: int = Field(default=200, ge=1, le=MAX_PAGE)


@router.get("/cells")
def show_tile(request: Request, farm: FarmDep, choice: Annotated[TileChoice, Query()]) -> Response:
    """The cells behind one tile of the matrix, or of a job."""
    with farm.reading() as session:
        choice = op_names.in_filter(farm.catalog, session, choice)
        page = matrix.worst_first(session, choice, choice.job)
        if not choice.job:
            page = paging.Slice(standing.as_of_today(session, choice, page.items), page.cursor)
    return render(request, "square.html", choice=choice, page=page)


@router.get("/flaky")
def show_flaky(
    request: Request, farm: FarmDep, wanted: Annotated[ProjectFilter, Query()]
) -> Response:
    with farm.reading() as session:
        return render(request, "flaky.html", page=history.flaky_cells(session, wanted))
