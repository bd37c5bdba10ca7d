"""The `WorkKind` of cases."""

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import trace_reports
from opfarm_api.gate.review import Review
from opfarm_api.jobs import coverage, phases, reruns
from opfarm_api.jobs.cases import attempts, named, planning, retests
from opfarm_api.jobs.cases.baseline import CaseBaseline
from opfarm_api.jobs.own_ops.sources import source_for
from opfarm_models.database import Session
from opfarm_models.messages.flags import refusal_for_cases
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork, WorkResult
from opfarm_models.queries import result_writer, results, summaries
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard

plan, split = planning.plan, planning.split


def check(farm: Farm, session: Session, spec: JobSpec) -> None:
    if spec.files:
        raise InvalidRequestError("only a suite has files; name one", "files")
    if refusal := refusal_for_cases(spec.flags):
        raise InvalidRequestError(refusal, "flags")
    if source_for(farm, session, spec):
        return
    if any(op.startswith(OWN) for op in spec.ops):
        needs = "`ops_files`, or a commit of a project that has the setting `ops`"
        raise InvalidRequestError(f"a job has ops of its own only with {needs}", "ops")
    if not op_names.expand(farm.catalog, spec.ops):
        raise InvalidRequestError("name at least 1 op, a case or a suite", "ops")


def record(
    farm: Farm, session: Session, job: Job, shard: Shard, origin: Origin, found: WorkResult
) -> None:
    refuse_other_cells(_work(shard), found.cells)
    if shard.purpose is Purpose.FIRST_RUN:
        result_writer.record(session, job, origin, found.cells, now())
    else:
        attempts.record(session, job, shard, _work(shard), origin, found.cells)


def skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    return False


def abandon(session: Session, job: Job, shard: Shard, origin: Origin, reason: str) -> None:
    if shard.purpose is Purpose.FIRST_RUN:
        reports = [
            CellReport.model_construct(**vars(cell), case_ids=[], reason=reason)
            for cell in _work(shard).cells
        ]
        result_writer.record(session, job, origin, reports, now())
        return
    attempts.record(session, job, shard, _work(shard), origin, None)
    if shard.purpose is Purpose.CONTROL:
        job.add_note(f"a control on the baseline's build could not be run: {reason}")


def finish(farm: Farm, session: Session, job: Job) -> None:
    if job.phase is not Phase.CONFIRMING:
        attempts.inherit_races(session, job)
    baseline, scope = CaseBaseline(farm, session, job), reruns.Scope(session, job, planning.spec_of)
    review = Review(session, job, baseline.of_cell if job.spec.baseline else None)
    # First, since a cell that has gone may need a control.
    ran = results.rows_of_job(session, job.id)
    removed = coverage.account_for(session, job, review, baseline.missing(ran, scope), scope)
    everything = [*ran, *results.rows_to_review(session, removed)]
    not_passed = [each for each in everything if not each.is_all_passes]
    baseline.load_for(not_passed)
    assessed = {each.id: review.assess(each) for each in not_passed}
    if further := retests.shards_for(session, job, review, baseline, list(assessed.values())):
        summaries.add_shards(session, job, further)
        job.phase = Phase.CONFIRMING
        return
    if job.ops_source and not (everything or review.findings.gaps or job.summary.shards > 1):
        # A change may well affect no op. A person who names none has made a mistake.
        outcome = Conclusion.ERROR if job.token_id else Conclusion.SUCCESS
        phases.conclude(session, job, outcome, "none of its own ops is among those asked for")
        return
    named.note_left_out(session, job, everything)
    review.finish(
        [assessed.get(each.id) or review.assess(each) for each in everything], scope.earlier_cells
    )
    trace_reports.add_findings(session, job, review.findings)
    phases.conclude_by_review(session, job, review)


def _work(shard: Shard) -> CaseWork:
    assert isinstance(shard.work, CaseWork)
    return shard.work


def refuse_other_cells(work: CaseWork, reports: list[CellReport]) -> None:
    expected = {(c.op, c.variant, c.dtype.value, c.mode, c.check) for c in work.cells}
    for report in reports:
        cell = (report.op, report.variant, report.dtype, report.mode, report.check)
        if cell not in expected:
            raise InvalidRequestError(
                f"{' '.join(cell)} is repeated, or is not of this shard", "cells"
            )
        expected.remove(cell)
