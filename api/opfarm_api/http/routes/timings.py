from typing import Annotated

from fastapi import APIRouter, Query

from opfarm_api.core import op_names
from opfarm_api.http.access import READERS, FarmDep, PathId
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.filters import TimingFilter
from opfarm_models.messages.pages import Page
from opfarm_models.messages.timings import TimingView
from opfarm_models.queries import timings
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job

router = APIRouter(tags=["timings"], dependencies=[READERS])


@router.get("/timings")
def list_timings(
    farm: FarmDep, pager: Pager, wanted: Annotated[TimingFilter, Query()]
) -> Page[TimingView]:
    """A branch's kernel times, the newest commit first. Pull requests are left out."""
    with farm.reading() as session:
        return pager(timings.history(session, op_names.in_filter(farm.catalog, session, wanted)))


@router.get("/jobs/{job_id}/timings")
def list_timings_of_job(
    farm: FarmDep, pager: Pager, job_id: PathId, wanted: PageQuery
) -> Page[TimingView]:
    with farm.reading() as session:
        return pager(timings.of_job(session, existing(session, Job, job_id), wanted))
