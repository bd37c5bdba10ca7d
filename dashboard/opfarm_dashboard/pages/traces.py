from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import overviews, status
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Name
from opfarm_models.messages.filters import Filter
from opfarm_models.messages.trace_reports import Answer, TraceReport
from opfarm_models.queries.lookup import NotFoundError

router = APIRouter()

_WORST_FIRST = (Answer.NO, Answer.UNKNOWN, Answer.YES)


class ReportChoice(Filter):
    name: Name | None = None
    device_model: Name | None = None
    runtime: Name | None = None
    environment: Name | None = None
    mode: Name | None = None

    def fits(self, report: TraceReport) -> bool:
        return all(getattr(report, field) == value for field, value in self if value)


@router.get("/jobs/{job_id}/traces")
def show_trace(
    request: Request, farm: FarmDep, job_id: PathId, choice: Annotated[ReportChoice, Query()]
) -> Response:
    """One model in one place: of those that fit the choice, the one with the worst answer."""
    with farm.reading() as session:
        job = status.of(session, job_id)
        reports = overviews.TRACES.of(session, job_id)
    if not job.has_traces:
        raise NotFoundError(f"job {job_id} runs no traced model")
    reports.sort(key=lambda each: _WORST_FIRST.index(each.answer))
    report = next(filter(choice.fits, reports), None)
    return render(request, "trace.html", job=job, report=report, reports=reports)
