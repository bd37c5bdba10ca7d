from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.gate.comparison import JobComparison
from opfarm_api.http.access import FarmDep
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.comparisons import ComparisonFilter
from opfarm_models.messages.filters import MAX_PAGE, JobFilter
from opfarm_models.queries import jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job

router = APIRouter()


class Pair(ComparisonFilter):
    job: Id | None = None
    baseline: Id | None = None
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


@router.get("/compare")
def compare(request: Request, farm: FarmDep, pair: Annotated[Pair, Query()]) -> Response:
    with farm.reading() as session:
        page = summary = None
        if pair.job and pair.baseline:
            compared = JobComparison(session, pair.job, pair.baseline)
            page, summary = compared.cells(pair), compared.summary()
        project = existing(session, Job, pair.job).project if pair.job else None
        newest = jobs.page(session, JobFilter(project=project, limit=30)).items
        recent = [job for job in newest if job.id != pair.job and not job.spec.timing]
    return render(request, "compare.html", pair=pair, page=page, summary=summary, recent=recent)
