from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.core import op_names, op_search
from opfarm_api.http.access import FarmDep
from opfarm_api.jobs import branch_tables, overviews
from opfarm_dashboard import grid
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.pages import causes
from opfarm_dashboard.rendering import render
from opfarm_models.database import Session
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import devices, matrix, projects, tiles
from opfarm_ops.catalog import Catalog

router = APIRouter()


@router.get("/")
def show_matrix(request: Request, farm: FarmDep, choice: Annotated[Choice, Query()]) -> Response:
    with farm.reading() as session:
        choice = op_names.in_filter(farm.catalog, session, choice)
        names = projects.names(session)
        choice.project = choice.project_among(names)
        places = matrix.places(session, choice.project)
        if not places and len(names) <= 1:
            return render(request, "empty.html", devices=devices.registered(session))
        choice.fill_in(places)
        wanted, by_mode = ViewFilter(**choice.filters), "mode" in choice.apart
        table, failing = branch_tables.of(farm, session, wanted, places, by_mode=by_mode)
        squares = grid.lay_out(table, choice, op_names.search(farm.catalog, choice.search))
        return render(
            request,
            "matrix.html",
            choice=choice,
            ranking=causes.of_branch(farm, session, choice, places, failing),
            grid=squares,
            absence=op_search.absence(farm.catalog, session, squares.ops, choice.op, choice.search),
            devices_shown={side.device for side in table.sides},
            projects=names,
            branches=matrix.branches(session, choice.project),
            places=places,
        )


class JobMatrix(NamedTuple):
    grid: grid.Grid
    # All of the job's, whatever the filters.
    places: list[dict[str, str | None]]
    absence: op_search.Absence | None


def of_job(catalog: Catalog, session: Session, job_id: int, choice: Choice) -> JobMatrix:
    whole = overviews.TILES.of(session, job_id)
    table = tiles.of_job(session, job_id, choice) if choice.filters else whole
    squares = grid.lay_out(table, choice, op_names.search(catalog, choice.search), job_id)
    return JobMatrix(
        grid=squares,
        places=whole.places,
        absence=op_search.absence(catalog, session, squares.ops, choice.op, choice.search),
    )
