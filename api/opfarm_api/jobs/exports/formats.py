"""A job's report, by the suffix of its file name."""

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import overviews, status
from opfarm_api.jobs.exports import csv, junit, markdown
from opfarm_models.queries import results, timings
from opfarm_models.queries.lookup import NotFoundError

MEDIA_TYPES = {"xml": "application/xml", "csv": "text/csv", "md": "text/markdown"}


def render(farm: Farm, job_id: int, suffix: str) -> str:
    with farm.reading() as session:
        job, found = status.of(session, job_id), results.all_of_job(session, job_id)
        match suffix:
            case "xml":
                return junit.render(job, found)
            case "csv":
                return csv.render(job, found)
            case "md":
                traces = overviews.TRACES.of(session, job_id)
                times = [
                    timings.view(row, job.branch, job.commit, job.pull_request)
                    for row in timings.rows_of_job(session, job_id)
                ]
                return markdown.render(job, found, traces, farm.settings.public_url, times)
    raise NotFoundError(f"a job's report is one of {', '.join(MEDIA_TYPES)}")
