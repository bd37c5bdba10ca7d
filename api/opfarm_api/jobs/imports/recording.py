"""Turning an accepted file's tests into results, a batch at a time. Several may do so at once."""

from datetime import timedelta
from functools import partial

from opfarm_api.core import long_writes
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_api.gate import conclusion
from opfarm_api.gate.conclusion import Findings
from opfarm_api.gate.review import Review
from opfarm_api.jobs import phases
from opfarm_api.jobs.imports.spool import unpack
from opfarm_api.jobs.suites import labels
from opfarm_models.database import OUTAGES, Session
from opfarm_models.messages.jobs import Conclusion, JobSummary
from opfarm_models.messages.reports import CellReport
from opfarm_models.queries import imports, jobs, result_writer, results, summaries
from opfarm_models.tables.base import now
from opfarm_models.tables.imports import PendingImport
from opfarm_models.tables.jobs import Job, Phase
from opfarm_ops.vocabulary import Verdict

# After this long with no batch stored, an outage is taken to be the import's own fault.
_PATIENCE = timedelta(hours=1)
_GIVEN_UP = "not all of its results could be stored; see the server's log, and import it again"


def finish(farm: Farm, job_id: int) -> None:
    try:
        long_writes.in_steps(farm, partial(_record_next, job_id))
        with farm.reading() as session:  # This reads every failure, so it holds no lock.
            summary = summaries.recount(session, job_id)
            ending = conclusion.conclude(_findings(session, job_id, summary))
        with farm.writing() as session:
            _end(session, job_id, summary, *ending)
    except Exception as error:
        _give_up(farm, job_id, _PATIENCE if isinstance(error, OUTAGES) else timedelta())
        raise


def resume_imports(farm: Farm) -> None:
    """Finish the imports whose request has gone, as when its server died."""
    lease = timedelta(seconds=farm.settings.lease_seconds)
    with farm.reading() as session:
        left = imports.not_served_since(session, now() - lease)
    for_each(farm, "job", left, partial(finish, farm))


def _record_next(job_id: int, session: Session) -> bool:
    job = jobs.locked(session, job_id)
    if job.state.ended or not (batch := imports.take_batch(session, job_id)):
        return False
    pending = session.get_one(PendingImport, job_id)
    pending.served_at = now()
    _record(session, job, pending, unpack(batch))
    return imports.has_batch(session, job_id)


def _record(session: Session, job: Job, pending: PendingImport, batch: list[CellReport]) -> None:
    place = (pending.runtime, pending.environment, pending.device_kind, pending.device_model)
    origin = result_writer.Origin(*place, "", "", "")
    reports = labels.in_own_cells(session, job, origin, batch, {each.variant for each in batch})
    stored = result_writer.record(session, job, origin, reports, pending.ran_at)
    if others := [result.id for result in stored if result.verdict is not Verdict.PASS]:
        review = Review(session, job)
        with session.no_autoflush:
            review.record([review.assess(result) for result in results.rows_by_id(session, others)])


def _findings(session: Session, job_id: int, summary: JobSummary) -> Findings:
    """From what is stored, since another process may have reviewed some of the batches."""
    job, pending = session.get_one(Job, job_id), session.get(PendingImport, job_id)
    found = Findings(job_id, job.project, all_blocking_are_new=False)
    found.gaps = [pending.gap] if pending and pending.gap else []
    found.blocking = [each.label for each in results.all_of_job(session, job_id, blocking=True)]
    for result in results.all_of_job(session, job_id, verdict=Verdict.ERROR):
        found.errors.append(result.label)
        found.first_error = found.first_error or result.reason
    has_pass = not summary.counts.keys().isdisjoint({Verdict.PASS, Verdict.FLAKY})
    found.has_evidence = has_pass or imports.has_known_failure(session, job_id)
    return found


def _end(
    session: Session,
    job_id: int,
    summary: JobSummary,
    outcome: Conclusion,
    reason: str,
    *,
    is_given_up: bool = False,
) -> None:
    job = jobs.locked(session, job_id)
    if is_ours_to_end := not job.state.ended:
        summary.progress = imports.share_stored(session, job_id)
        phases.mark_ended(session, job, summary, Phase.DONE, outcome, reason)
    if job.phase is Phase.CANCELLED or (is_given_up and is_ours_to_end):
        job.import_digest = None  # The file may be sent again.
    imports.remove(session, job_id)


def _give_up(farm: Farm, job_id: int, patience: timedelta) -> None:
    with farm.writing() as session:
        if job_id in imports.not_served_since(session, now() - patience):
            summary = summaries.recount(session, job_id)
            _end(session, job_id, summary, Conclusion.ERROR, _GIVEN_UP, is_given_up=True)
