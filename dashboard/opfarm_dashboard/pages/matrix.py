from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.core import op_names
from opfarm_api.core.farm import Farm
from opfarm_api.http.access import FarmDep
from opfarm_dashboard import grid
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.rendering import link, render
from opfarm_models.database import Session
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import devices, matrix, projects
from opfarm_ops.vocabulary import in_dtype_order

router = APIRouter()

_PLACE = {"project", "branch", "runtime", "mode", "check", "environment", "source"}


@router.get("/")
def show_matrix(request: Request, farm: FarmDep, choice: Annotated[Choice, Query()]) -> Response:
    with farm.reading() as session:
        choice = op_names.in_filter(farm.catalog, session, choice)
        names = projects.names(session)
        fallback = DEFAULT_PROJECT if DEFAULT_PROJECT in names or not names else names[0]
        choice.project = choice.project or fallback
        places = matrix.places(session, choice.project)
        if not places and len(names) <= 1:
            return render(request, "empty.html", devices=devices.registered(session))
        _fill_in(choice, places)
        return render(
            request,
            "matrix.html",
            choice=choice,
            grid=_grid(farm, session, choice, places),
            projects=names,
            branches=matrix.branches(session, choice.project),
            places=places,
        )


def _fill_in(choice: Choice, places: list[dict[str, str]]) -> None:
    """Results of two runtimes, or a suite's word and the farm's, never share a tile."""

    def fits(place: dict[str, str]) -> bool:
        on_device = not choice.device or matrix.is_on(place, choice.device)
        axes = ("runtime", "environment", "source")
        return on_device and all(getattr(choice, axis) in (None, place[axis]) for axis in axes)

    def preference(place: dict[str, str]) -> tuple[object, ...]:
        usual = (place["runtime"], place["environment"]) == ("paddle", "default")
        is_cpu = place["device_kind"] == "cpu"
        return place["source"] != Source.FARM, is_cpu, not usual, *place.values()

    if best := min(filter(fits, places), key=preference, default=None):
        choice.device, choice.runtime = best["device_model"], best["runtime"]
        choice.environment, choice.source = best["environment"], Source(best["source"])


def _grid(farm: Farm, session: Session, choice: Choice, places: list[dict[str, str]]) -> grid.Grid:
    sides = [
        grid.Side(
            name=device,
            tiles=matrix.tiles(
                session, choice.model_copy(update={"device": device, "versus": None}), places
            ),
            address=link("/cells", **choice.model_dump(include=_PLACE), device=device) + "&",
        )
        for device in (choice.device, choice.versus)
        if device
    ]
    words = choice.search.casefold().replace(",", " ").split()
    dtypes = in_dtype_order({dtype for side in sides for _, dtype in side.tiles})

    def keep(op: str) -> bool:
        known = farm.catalog.ops.get(op)
        names = " ".join([op, *known.aliases, known.family]) if known else op
        is_found = not words or any(word in names.casefold() for word in words)
        only_differences = choice.differences and len(sides) > 1
        return is_found and (not only_differences or grid.differs(sides, op, dtypes))

    return grid.lay_out(sides, keep)
