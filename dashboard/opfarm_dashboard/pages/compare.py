from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.gate import comparison
from opfarm_api.http.access import FarmDep
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.filters import MAX_PAGE, JobFilter, Paging
from opfarm_models.queries import jobs

router = APIRouter()


class Pair(Paging):
    job: Id | None = None
    baseline: Id | None = None
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


@router.get("/compare")
def compare(request: Request, farm: FarmDep, pair: Annotated[Pair, Query()]) -> Response:
    with farm.reading() as session:
        page = None
        if pair.job and pair.baseline:
            page = comparison.compare(session, pair.job, pair.baseline, pair)
        recent = jobs.page(session, JobFilter(limit=30)).items
        return render(request, "compare.html", pair=pair, page=page, recent=recent)
