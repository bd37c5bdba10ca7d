from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.core import op_names
from opfarm_api.core.catalogs import catalog_of
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import overviews, status
from opfarm_api.jobs.exports import formats
from opfarm_api.jobs.timings import ranking
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.pages import causes, matrix
from opfarm_dashboard.rendering import render
from opfarm_models.messages.filters import MAX_PAGE, JobFilter
from opfarm_models.queries import jobs, projects, timings
from opfarm_models.tables.builds import Build
from opfarm_models.tables.jobs import Job

router = APIRouter()


class JobChoice(JobFilter):
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


@router.get("/jobs")
def show_jobs(request: Request, farm: FarmDep, wanted: Annotated[JobChoice, Query()]) -> Response:
    with farm.reading() as session:
        page = jobs.page(session, wanted).map(lambda job: status.view(session, job))
        return render(
            request, "jobs.html", page=page, wanted=wanted, projects=projects.names(session)
        )


@router.get("/jobs/{job_id}")
def show_job(
    request: Request, farm: FarmDep, job_id: PathId, wanted: Annotated[Choice, Query()]
) -> Response:
    with farm.reading() as session:
        job = status.of(session, job_id)
        catalog = catalog_of(farm, session.get_one(Job, job_id))
        wanted = op_names.in_filter(catalog, session, wanted)
        return render(
            request,
            "job.html",
            job=job,
            build=session.get(Build, job.build) if job.build else None,
            ranking=causes.of_job(catalog, session, job, wanted),
            matrix=matrix.of_job(catalog, session, job_id, wanted),
            timings=job.timing
            and ranking.of_job(timings.all_of_job(session, session.get_one(Job, job_id))),
            choice=wanted,
            traces=overviews.TRACES.of(session, job_id) if job.has_traces else [],
            setups=overviews.SETUPS.of(session, job_id),
        )


@router.get("/jobs/{job_id}/progress")
def show_progress(request: Request, farm: FarmDep, job_id: PathId) -> Response:
    """The part of a job's page that keeps itself up to date."""
    return render(request, "job_progress.html", job=status.read(farm, job_id))


@router.get("/jobs/{job_id}/report.{suffix}")
def download(farm: FarmDep, job_id: PathId, suffix: str) -> Response:
    """The API's exports, for a browser, which has a cookie and no bearer token."""
    report = formats.render(farm, job_id, suffix)
    headers = {"Content-Disposition": f'attachment; filename="opfarm-job-{job_id}.{suffix}"'}
    return Response(report, media_type=formats.MEDIA_TYPES[suffix], headers=headers)
