"""The `WorkKind` of a suite. Its first shard lists the files, and then each file has one."""

from opfarm_api.core.farm import Farm
from opfarm_api.gate.review import Review
from opfarm_api.jobs import coverage, phases
from opfarm_api.jobs.suites import file_results, planning
from opfarm_api.jobs.suites.baseline import SuiteBaseline
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.suites import TestReport
from opfarm_models.messages.workers import FileWork, ListingWork, WorkResult
from opfarm_models.queries import briefs, results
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


def split(job: Job, shard: Shard) -> list[Shard]:
    return []


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    return False


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    if isinstance(shard.work, FileWork):
        lost = TestReport(name="", verdict=Verdict.ERROR, message=reason)
        file_results.record(session, job, origin, shard.work, [lost])
    else:
        problem = f"the suite's files could not be listed: {reason}"
        phases.conclude(session, job, Conclusion.ERROR, problem)


def finish(farm: Farm, session: Session, job: Job) -> None:
    """Most tests pass on both sides. Only the others are read whole, and assessed."""
    ran = briefs.of_job(session, job.id)
    if file_results.fail_missing_tests(session, job, ran):
        ran = briefs.of_job(session, job.id)
    baseline, scope = SuiteBaseline(session, job), planning.rerun_scope(session, job)
    review = Review(session, job, baseline.of_cell if job.spec.baseline else None)
    missing = baseline.missing(farm.catalog, ran, scope)
    removed = coverage.account_for(session, job, review, missing, scope)
    if ran or removed or review.findings.gaps:
        unchanged = list(filter(baseline.is_unchanged_pass, ran))
        ids = {*removed, *(each.id for each in ran)} - {each.id for each in unchanged}
        others = results.rows_to_review(session, ids)
        baseline.load_for(others)
        review.finish(list(map(review.assess, others)), scope.earlier_cells, unchanged)
        phases.conclude_by_review(session, job, review)
    else:  # A change may well affect no test. A person who names none has made a mistake.
        outcome = Conclusion.ERROR if job.token_id else Conclusion.SUCCESS
        phases.conclude(session, job, outcome, "no file of the suite is for these")
