from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.core import op_names
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import status
from opfarm_api.jobs.timings import ranking
from opfarm_dashboard import charts
from opfarm_dashboard.rendering import render
from opfarm_models.messages.filters import MAX_PAGE, Paging, TimingFilter
from opfarm_models.queries import paging, projects, timings
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.jobs import Job

router = APIRouter()

_MOST_CHARTS = 12


class TimesPage(Paging):
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)


@router.get("/timings")
def show_timings(
    request: Request, farm: FarmDep, wanted: Annotated[TimingFilter, Query()]
) -> Response:
    """A branch's cases. The slowdowns have charts, and with an op or a case, all do."""
    with farm.reading() as session:
        page = timings.history(session, op_names.in_filter(farm.catalog, session, wanted))
        names = projects.names(session)
    ranked = ranking.of_branch(page.items)
    drawn = [each for each in ranked if wanted.op or wanted.case or each.slowdown][:_MOST_CHARTS]
    return render(
        request,
        "timings.html",
        wanted=wanted,
        projects=names,
        page=page,
        ranked=ranked,
        charts=[(each.newest, charts.times(each.timings[::-1])) for each in drawn],
    )


@router.get("/jobs/{job_id}/timings")
def show_timings_of_job(
    request: Request, farm: FarmDep, job_id: PathId, wanted: Annotated[TimesPage, Query()]
) -> Response:
    with farm.reading() as session:
        job = status.of(session, job_id)
        if not job.timing:
            raise NotFoundError(f"job {job_id} times no kernels")
        ranked = ranking.of_job(timings.all_of_job(session, session.get_one(Job, job_id)))
    return render(request, "job_timings.html", job=job, page=paging.by_position(ranked, wanted))
