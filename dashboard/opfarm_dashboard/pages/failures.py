from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from opfarm_api.gate import failure_entries
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import bisecting, overviews
from opfarm_dashboard.pages.known_failures import draft_for
from opfarm_dashboard.rendering import HEADERS, Fields, render
from opfarm_models.messages.filters import TimingFilter
from opfarm_models.queries import origins, results, timings
from opfarm_models.tables.jobs import Job

router = APIRouter()

# A longer script holds a large tensor, and is offered only as a file.
_MAX_SCRIPT_SHOWN = 200_000


@router.get("/failures/{failure_id}")
def show_failure(request: Request, farm: FarmDep, failure_id: PathId) -> Response:
    with farm.reading() as session:
        failure = bisecting.failure(session, failure_id)
        result = failure.result
        known = failure_entries.of(session, failure)
        origin = origins.of_failures(session, [failure_id]).get(failure_id)
        has_traces = session.get_one(Job, result.job).has_traces
        reports = overviews.TRACES.of(session, result.job) if has_traces else []
        timed = timings.history(
            session, TimingFilter(project=result.project, op=result.op, limit=1)
        )
    return render(
        request,
        "failure.html",
        failure=failure,
        result=result,
        known=known,
        origin=origin,
        models=[each for each in reports if any(c.failure == failure_id for c in each.worst)],
        has_times=bool(timed.items),
        script_fits=len(failure.script) <= _MAX_SCRIPT_SHOWN,
        draft=draft_for(failure, request.url.path, Fields()),
    )


@router.get("/failures/{failure_id}/script")
def download_script(farm: FarmDep, failure_id: PathId) -> Response:
    name = {"Content-Disposition": f'attachment; filename="repro_{failure_id}.py"'}
    with farm.reading() as session:
        return PlainTextResponse(results.script(session, failure_id), headers=HEADERS | name)
