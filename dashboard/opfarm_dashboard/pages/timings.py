from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.core import op_names
from opfarm_api.http.access import FarmDep
from opfarm_dashboard import charts
from opfarm_dashboard.rendering import render
from opfarm_models.messages.filters import TimingFilter
from opfarm_models.queries import projects, timings

router = APIRouter()

_MOST_CHARTS = 12


@router.get("/timings")
def show_timings(
    request: Request, farm: FarmDep, wanted: Annotated[TimingFilter, Query()]
) -> Response:
    """The newest time of each case and place, or with an op, a chart for each."""
    with farm.reading() as session:
        page = timings.history(session, op_names.in_filter(farm.catalog, session, wanted))
        names = projects.names(session)
    by_line = defaultdict(list)
    for timing in page.items:
        by_line[timing.op, timing.case, timing.place, timing.project].append(timing)
    lines = [by_line[key] for key in sorted(by_line)]
    is_drawn = wanted.op or wanted.case
    drawn = [(line[0], charts.times(line[::-1])) for line in lines[:_MOST_CHARTS] if is_drawn]
    return render(
        request,
        "timings.html",
        wanted=wanted,
        projects=names,
        page=page,
        charts=drawn,
        newest=[line[0] for line in lines],
    )
