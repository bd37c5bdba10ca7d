"""Kernels' verdicts and their coverage, in a job or on a branch."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field

from opfarm_api.core.farm import Farm
from opfarm_api.gate import kernel_reports, standing
from opfarm_api.http.access import FarmDep, PathId
from opfarm_api.jobs import branch_overviews, cause_lists, overviews, status
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.rendering import render
from opfarm_models.database import Session
from opfarm_models.messages.base import ONE_LINE, Id
from opfarm_models.messages.filters import MAX_PAGE, ViewFilter
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.results import KernelVerdict, ModeGap
from opfarm_models.queries import branch_results, kernels, matrix, paging, projects
from opfarm_models.tables.results import Place

router = APIRouter()

_GAPS_SHOWN = 100


class KernelsChoice(Choice):
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)

    def keeps(self, name: str, dtype: str) -> bool:
        words = self.search.casefold().replace(",", " ").split()
        is_found = not words or any(word in name.casefold() for word in words)
        return is_found and self.dtype in (None, dtype)


class KernelChoice(Choice):
    job: Id | None = None
    limit: int = Field(default=20, ge=1, le=MAX_PAGE)


@router.get("/kernels")
def show_branch_kernels(
    request: Request, farm: FarmDep, choice: Annotated[KernelsChoice, Query()]
) -> Response:
    with farm.reading() as session:
        names = projects.names(session)
        project = choice.project_among(names)
        places = _with_kernels(matrix.places(session, project))
        place = _chosen(places, choice)
        verdicts: list[KernelVerdict] = []
        if place:
            scope = branch_results.Scope(project, choice.branch, Source.FARM, place)
            verdicts = branch_overviews.of(farm, scope).kernels(session)
        return render(
            request,
            "kernels.html",
            **_listing(verdicts, choice),
            at={"project": project, "branch": choice.branch},
            job=None,
            place=place,
            places=places,
            projects=names,
            branches=matrix.branches(session, project),
            gaps=[],
        )


@router.get("/jobs/{job_id}/kernels")
def show_job_kernels(
    request: Request, farm: FarmDep, job_id: PathId, choice: Annotated[KernelsChoice, Query()]
) -> Response:
    with farm.reading() as session:
        job = status.of(session, job_id)
        verdicts = overviews.KERNELS.of(session, job_id)
        gaps = overviews.GAPS.of(session, job_id)
        setups = overviews.SETUPS.of(session, job_id)
    places = [
        kernel_reports.place_of(each)._asdict()
        | {"device_kind": each.device.kind, "source": each.source}
        for each in setups
    ]
    place = _chosen(places, choice)
    return render(
        request,
        "kernels.html",
        **_listing([each for each in verdicts if kernel_reports.place_of(each) == place], choice),
        at={"job": job_id},
        job=job,
        place=place,
        places=places,
        gaps=[gap for gap in gaps if _place_of(gap) == place and choice.keeps(gap.op, gap.dtype)],
        gaps_shown=_GAPS_SHOWN,
    )


@router.get("/kernels/{name:path}")
def show_kernel(
    request: Request,
    farm: FarmDep,
    name: Annotated[str, Path(min_length=1, max_length=1000, pattern=ONE_LINE)],
    choice: Annotated[KernelChoice, Query()],
) -> Response:
    """In every place, since one device's verdict says most beside another's."""
    with farm.reading() as session:
        if choice.job:
            found = _kernel_in_job(session, name, choice.job)
        else:
            found = _kernel_on_branch(farm, session, name, choice)
        places = kernel_reports.rows(each for each in found.verdicts if each.kernel == name)
        declared = (op.name for op in farm.catalog.ops.values() if name in op.kernels)
        return render(
            request,
            "kernel.html",
            name=name,
            at=found.at,
            job=found.job,
            rows=found.causes.rows(session, choice),
            places=places,
            dtypes=kernel_reports.dtypes_of(places),
            ops=sorted(found.ops),
            declared=[op for op in declared if op not in found.ops],
        )


class _Found(NamedTuple):
    at: dict[str, object]
    job: JobView | None
    verdicts: list[KernelVerdict]
    causes: cause_lists.CauseList
    ops: set[str]


def _kernel_in_job(session: Session, name: str, job_id: int) -> _Found:
    job = status.of(session, job_id)
    return _Found(
        at={"job": job_id},
        job=job,
        verdicts=overviews.KERNELS.of(session, job_id),
        causes=cause_lists.of_job(session, job, cause_lists.Wanted(kernel=name)),
        ops=kernels.ops_that_call(session, kernels.of_job(job_id), name),
    )


def _kernel_on_branch(farm: Farm, session: Session, name: str, choice: Choice) -> _Found:
    project = choice.project_among(projects.names(session))
    branch = ViewFilter(project=project, branch=choice.branch, source=Source.FARM)
    scopes = branch_results.scopes(matrix.places(session, project), branch)
    failing, wanted = standing.failing(session, branch), cause_lists.Wanted(kernel=name)
    return _Found(
        at={"project": project, "branch": choice.branch},
        job=None,
        verdicts=[each for s in scopes for each in branch_overviews.of(farm, s).kernels(session)],
        causes=cause_lists.of_branch(farm, session, scopes, failing, wanted),
        ops=kernels.ops_that_call(session, branch_results.picked(session, *scopes), name),
    )


def _with_kernels(places: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """The farm can't see inside a suite's tests."""
    return [place for place in places if place["source"] == Source.FARM]


def _chosen(places: Sequence[dict[str, str]], choice: Choice) -> Place | None:
    best = choice.best_of(places)
    return Place(*(best[name] for name in Place._fields)) if best else None


def _place_of(gap: ModeGap) -> Place:
    return Place(gap.device_model, gap.runtime, gap.environment)


def _listing(verdicts: Sequence[KernelVerdict], choice: KernelsChoice) -> dict[str, Any]:
    report = kernel_reports.report([v for v in verdicts if choice.keeps(v.kernel, v.dtype)])
    page = paging.by_position(report.ran, choice)
    dtypes = kernel_reports.dtypes_of(page.items)
    return {"choice": choice, "report": report, "page": page, "dtypes": dtypes}
