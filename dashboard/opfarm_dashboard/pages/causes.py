"""Every cause of a job's or a branch's failures, and one cause with all its cells."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.core import op_names
from opfarm_api.core.catalogs import catalog_of
from opfarm_api.core.farm import Farm
from opfarm_api.gate import standing
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import branch_tables, cause_lists, overviews, status
from opfarm_api.jobs.cause_lists import CauseList, Row, Wanted
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.rendering import render
from opfarm_models.database import Session
from opfarm_models.messages.base import AnyCase, Id, Name
from opfarm_models.messages.filters import MAX_PAGE, Paging, ViewFilter
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.results import Novelty
from opfarm_models.queries import branch_results, jobs, matrix, paging, projects
from opfarm_models.queries.lookup import NotFoundError, existing
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell
from opfarm_ops.catalog import Catalog

router = APIRouter()

# At the top of another page.
_FIRST_FEW = Paging(limit=5)


class CausesChoice(Choice):
    novelty: Annotated[Novelty, AnyCase] | None = None
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


class CauseChoice(Paging):
    """A cause has no id, so one of its findings names it."""

    cell: Id
    failure: Id | None = None
    branch: Name | None = None
    limit: int = Field(default=200, ge=1, le=MAX_PAGE)


class Ranking(NamedTuple):
    """What the macros of cause_list.html show."""

    listed: CauseList
    rows: paging.Slice[Row]
    # Whose causes they are, as the query of a link.
    at: Mapping[str, object]
    # A branch's. It may have gone wrong in a way that no cell shows.
    last_job: JobView | None = None


def of_branch(
    farm: Farm,
    session: Session,
    choice: Choice,
    places: Sequence[dict[str, str]],
    failing: Sequence[FailingCell],
    page: Paging = _FIRST_FEW,
) -> Ranking:
    scopes = branch_results.scopes(places, choice)
    listed = cause_lists.of_branch(farm, session, scopes, failing, _wanted(farm.catalog, choice))
    at = {"project": choice.project, "branch": choice.branch}
    job = jobs.last_ended(session, choice)
    last_job = status.view(session, job) if job else None
    return Ranking(listed, listed.rows(session, page), at, last_job)


def of_job(
    catalog: Catalog, session: Session, job: JobView, choice: Choice, page: Paging = _FIRST_FEW
) -> Ranking:
    listed = cause_lists.of_job(session, job, _wanted(catalog, choice))
    return Ranking(listed, listed.rows(session, page), {"job": job.id})


def _wanted(catalog: Catalog, choice: Choice) -> Wanted:
    novelty = choice.novelty if isinstance(choice, CausesChoice) else None
    return Wanted(choice, op_names.search(catalog, choice.search), novelty)


@router.get("/causes")
def show_branch_causes(
    request: Request, farm: FarmDep, choice: Annotated[CausesChoice, Query()]
) -> Response:
    with farm.reading() as session:
        choice = op_names.in_filter(farm.catalog, session, choice)
        names = projects.names(session)
        choice.project = choice.project_among(names)
        places = matrix.places(session, choice.project)
        choice.fill_in(places)
        failing = branch_tables.failing_cells(farm, session, ViewFilter(**choice.filters), places)
        return render(
            request,
            "causes.html",
            choice=choice,
            job=None,
            ranking=of_branch(farm, session, choice, places, failing, page=choice),
            projects=names,
            branches=matrix.branches(session, choice.project),
            places=places,
        )


@router.get("/jobs/{job_id}/causes")
def show_job_causes(
    request: Request, farm: FarmDep, job_id: PathId, choice: Annotated[CausesChoice, Query()]
) -> Response:
    with farm.reading() as session:
        job = status.of(session, job_id)
        catalog = catalog_of(farm, session.get_one(Job, job_id))
        choice = op_names.in_filter(catalog, session, choice)
        return render(
            request,
            "causes.html",
            choice=choice,
            job=job,
            ranking=of_job(catalog, session, job, choice, page=choice),
            places=overviews.TILES.of(session, job_id).places,
        )


@router.get("/cause")
def show_branch_cause(
    request: Request, farm: FarmDep, choice: Annotated[CauseChoice, Query()]
) -> Response:
    with farm.reading() as session:
        cell = existing(session, Cell, choice.cell)
        scope = branch_results.Scope(cell.project, choice.branch, cell.source, cell.key.place)
        failing = standing.failing(session, scope.filter)
        listed = cause_lists.of_branch(farm, session, [scope], failing, Wanted())
        at = {"project": cell.project, "branch": choice.branch}
        gone = "this cause no longer stands as it did: a later job has run its cell again"
        return _show_cause(request, session, listed, choice, at, gone)


@router.get("/jobs/{job_id}/cause")
def show_job_cause(
    request: Request, farm: FarmDep, job_id: PathId, choice: Annotated[CauseChoice, Query()]
) -> Response:
    with farm.reading() as session:
        listed = cause_lists.of_job(session, status.of(session, job_id), Wanted())
        gone = f"job {job_id} has no such cause; a retest may have changed its results"
        return _show_cause(request, session, listed, choice, {"job": job_id}, gone)


def _show_cause(
    request: Request,
    session: Session,
    listed: CauseList,
    choice: CauseChoice,
    at: Mapping[str, object],
    if_missing: str,
) -> Response:
    for cause in listed.causes:
        if any((f.cell, f.failure) == (choice.cell, choice.failure) for f in cause.findings):
            [row] = listed.rows_of(session, [cause])
            page = paging.by_position(cause.findings, choice)
            return render(request, "cause.html", at=at, row=row, page=page)
    raise NotFoundError(if_missing)
