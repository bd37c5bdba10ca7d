from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from opfarm_api.core import op_names
from opfarm_api.gate.comparison import JobComparison
from opfarm_api.http.access import ADMINS, READERS, FarmDep, PathId, Submitter, count_read
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_api.jobs import overviews, reruns, status, submission
from opfarm_api.jobs.dry_runs.trial import dry_run
from opfarm_api.jobs.exports import formats
from opfarm_models.messages.base import Name
from opfarm_models.messages.comparisons import ComparedCell, Comparison, ComparisonFilter
from opfarm_models.messages.dry_runs import DryRun
from opfarm_models.messages.filters import JobFilter, ResultFilter
from opfarm_models.messages.jobs import JobSpec, JobView
from opfarm_models.messages.pages import Page
from opfarm_models.messages.reruns import RerunRequest
from opfarm_models.messages.results import CauseView, KernelVerdict, ModeGap, ResultView
from opfarm_models.messages.trace_reports import TraceReport
from opfarm_models.queries import jobs, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job

router = APIRouter(prefix="/jobs", tags=["jobs"])

IdempotencyKey = Annotated[
    Name | None, Header(description="A repeat with the same key and body returns the same job")
]


@router.post("", status_code=201)
def submit_job(
    farm: FarmDep, token: Submitter, spec: JobSpec, idempotency_key: IdempotencyKey = None
) -> JobView:
    return status.read(
        farm, submission.submit(farm, token, spec, idempotency_key=idempotency_key).id
    )


@router.post("/dry-run")
def dry_run_job(request: Request, farm: FarmDep, token: Submitter, spec: JobSpec) -> DryRun:
    """What the job would run, or its refusal. Nothing is stored, and its files need no upload."""
    count_read(request, token)
    return dry_run(farm, token, spec)


@router.get("", dependencies=[READERS])
def list_jobs(farm: FarmDep, pager: Pager, wanted: Annotated[JobFilter, Query()]) -> Page[JobView]:
    """Newest first."""
    with farm.reading() as session:
        return pager(jobs.page(session, wanted).map(lambda job: status.view(session, job)))


@router.get("/{job_id}", dependencies=[READERS])
def get_job(farm: FarmDep, job_id: PathId) -> JobView:
    return status.read(farm, job_id)


@router.post("/{job_id}/cancel")
def cancel_job(farm: FarmDep, token: Submitter, job_id: PathId) -> JobView:
    """The results so far are kept."""
    return status.read(farm, submission.cancel(farm, token, job_id).id)


@router.post("/{job_id}/rerun", status_code=201)
def rerun_failures(
    farm: FarmDep,
    token: Submitter,
    job_id: PathId,
    wanted: RerunRequest | None = None,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """A new job, of only the cells or the cases that went wrong."""
    job = submission.rerun(farm, token, job_id, idempotency_key, wanted)
    return status.read(farm, job.id)


@router.post("/{job_id}/rerun/dry-run")
def dry_run_rerun(
    request: Request,
    farm: FarmDep,
    token: Submitter,
    job_id: PathId,
    wanted: RerunRequest | None = None,
) -> DryRun:
    count_read(request, token)
    with farm.reading() as session:
        spec = reruns.spec_for(session, job_id, wanted or RerunRequest())
    return dry_run(farm, token, spec, rerun_of=job_id)


@router.post("/{job_id}/approve", dependencies=[ADMINS])
def approve_job(farm: FarmDep, job_id: PathId) -> JobView:
    """Let a fork's pull request run its code on the farm."""
    return status.read(farm, submission.approve(farm, job_id).id)


@router.get("/{job_id}/results", dependencies=[READERS])
def list_results(
    farm: FarmDep, pager: Pager, job_id: PathId, wanted: Annotated[ResultFilter, Query()]
) -> Page[ResultView]:
    with farm.reading() as session:
        existing(session, Job, job_id)
        return pager(
            results.of_job(session, job_id, op_names.in_filter(farm.catalog, session, wanted))
        )


@router.get("/{job_id}/causes", dependencies=[READERS])
def list_causes(farm: FarmDep, pager: Pager, job_id: PathId, wanted: PageQuery) -> Page[CauseView]:
    """Each cause of the job's failures once. What to fix first comes first."""
    with farm.reading() as session:
        existing(session, Job, job_id)
        causes = overviews.CAUSES.of(session, job_id)
    return pager.of_list([cause.view for cause in causes if cause.view], wanted)


@router.get("/{job_id}/kernels", dependencies=[READERS])
def list_kernel_verdicts(
    farm: FarmDep, pager: Pager, job_id: PathId, wanted: PageQuery
) -> Page[KernelVerdict]:
    """Each kernel and dtype that the job reached, or that its devices have."""
    with farm.reading() as session:
        existing(session, Job, job_id)
        return pager.of_list(overviews.KERNELS.of(session, job_id), wanted)


@router.get("/{job_id}/gaps", dependencies=[READERS])
def list_mode_gaps(farm: FarmDep, pager: Pager, job_id: PathId, wanted: PageQuery) -> Page[ModeGap]:
    """The dtypes that one mode ran and another refused."""
    with farm.reading() as session:
        existing(session, Job, job_id)
        return pager.of_list(overviews.GAPS.of(session, job_id), wanted)


@router.get("/{job_id}/traces", dependencies=[READERS])
def list_trace_reports(
    farm: FarmDep, pager: Pager, job_id: PathId, wanted: PageQuery
) -> Page[TraceReport]:
    """Whether each traced model will run rightly, in each place where the job ran it."""
    with farm.reading() as session:
        existing(session, Job, job_id)
        return pager.of_list(overviews.TRACES.of(session, job_id), wanted)


@router.get("/{job_id}/compare/{baseline_id}", dependencies=[READERS])
def compare_jobs(
    farm: FarmDep, pager: Pager, job_id: PathId, baseline_id: PathId, wanted: PageQuery
) -> Comparison:
    """The cells in which a case changed or still fails, and the totals of all cells."""
    with farm.reading() as session:
        compared = JobComparison(session, job_id, baseline_id)
        return Comparison(**dict(pager(compared.differences(wanted))), summary=compared.summary())


@router.get("/{job_id}/compare/{baseline_id}/cells", dependencies=[READERS])
def list_compared_cells(
    farm: FarmDep,
    pager: Pager,
    job_id: PathId,
    baseline_id: PathId,
    wanted: Annotated[ComparisonFilter, Query()],
) -> Page[ComparedCell]:
    """Each cell of either job that is not unchanged, the worst first."""
    with farm.reading() as session:
        return pager(JobComparison(session, job_id, baseline_id).cells(wanted))


class _Xml(Response):
    media_type = formats.MEDIA_TYPES["xml"]


class _Csv(Response):
    media_type = formats.MEDIA_TYPES["csv"]


class _Markdown(Response):
    media_type = formats.MEDIA_TYPES["md"]


@router.get("/{job_id}/report.xml", dependencies=[READERS], response_class=_Xml)
def export_junit(farm: FarmDep, job_id: PathId) -> str:
    return formats.render(farm, job_id, "xml")


@router.get("/{job_id}/report.csv", dependencies=[READERS], response_class=_Csv)
def export_csv(farm: FarmDep, job_id: PathId) -> str:
    return formats.render(farm, job_id, "csv")


@router.get("/{job_id}/report.md", dependencies=[READERS], response_class=_Markdown)
def export_markdown(farm: FarmDep, job_id: PathId) -> str:
    """Ready to paste into a pull request."""
    return formats.render(farm, job_id, "md")
