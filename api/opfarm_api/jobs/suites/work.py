"""The `WorkKind` of a suite. Its first shard lists the files, and then each file has one."""

from opfarm_api.core.farm import Farm
from opfarm_api.gate import conclusion
from opfarm_api.jobs import phases
from opfarm_api.jobs.suites import file_results, planning
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.suites import TestReport
from opfarm_models.messages.workers import FileWork, ListingWork, WorkResult
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Shard
from opfarm_ops.vocabulary import Verdict

plan = planning.plan


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    planning.listing_for(session, spec)


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    if isinstance(shard.work, FileWork):
        file_results.record(session, job, origin, shard.work, found.tests)
    elif isinstance(shard.work, ListingWork):
        planning.add_files(farm, session, job, shard, shard.work, found.files)


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    if isinstance(shard.work, FileWork):
        lost = TestReport(name="", verdict=Verdict.ERROR, message=reason)
        file_results.record(session, job, origin, shard.work, [lost])
    else:
        problem = f"the suite's files could not be listed: {reason}"
        phases.conclude(session, job, Conclusion.ERROR, problem)


def finish(session: Session, job: Job) -> None:
    file_results.fail_missing_tests(session, job)
    review = conclusion.review(session, job, file_results.substitute_baselines(session, job))
    phases.conclude(session, job, review.conclusion, review.reason)
