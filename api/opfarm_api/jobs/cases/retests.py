"""Repeating a failure, to tell a wrong kernel from a bad chip or from chance."""

import logging
from collections.abc import Sequence
from enum import Enum, auto

from opfarm_api.jobs.cases.planning import work_on
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_models.database import Session
from opfarm_models.messages.reports import Attempt, CellReport, FailureSummary
from opfarm_models.messages.workers import CaseWork, Probe
from opfarm_models.queries import devices, result_writer, shards
from opfarm_models.queries.results import case_verdicts, rows_of_job
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Cell, FailureGroup, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, CellSpec, DType, Verdict

log = logging.getLogger(__name__)

_REPEATS = 3


class Culprit(Enum):
    KERNEL = auto()
    CHIP = auto()
    CHANCE = auto()


def culprit(first: Sequence[Verdict], second: Sequence[Verdict]) -> Culprit | None:
    """From a case's verdicts on one chip and then on another. None if the second proves nothing."""
    if not second or not set(second) <= {*KERNEL_FAULTS, Verdict.PASS}:
        return None
    if Verdict.PASS not in second:
        return Culprit.KERNEL
    always_failed = len(first) >= _REPEATS and set(first) <= KERNEL_FAULTS
    always_passed = second.count(Verdict.PASS) == len(second) >= _REPEATS
    return Culprit.CHIP if always_failed and always_passed else Culprit.CHANCE


def ask_another_chip(
    session: Session, job: Job, first: Shard, chip: str, results: list[Result]
) -> None:
    if suspects := [result for result in results if _repeatable(result)]:
        shard = _retest(session, job, first.fingerprint, suspects)
        shard.excluded_chips = [chip]
        if can_be_run(devices.registered(session), job, shard):
            session.add(shard)


def ask_again(session: Session, job: Job, results: list[Result]) -> None:
    """For new failures that the worker had no time to confirm."""
    fingerprints = shards.fingerprints_by_op(session, job.id)
    session.add_all([_retest(session, job, fingerprints[r.cell.op], [r]) for r in results])


def _repeatable(result: Result) -> list[FailureGroup]:
    return [
        group
        for group in result.failures
        if group.summary.verdict in KERNEL_FAULTS and not group.summary.depends_on
    ]


def _retest(session: Session, job: Job, fingerprint: str | None, results: list[Result]) -> Shard:
    cells = [session.get_one(Cell, result.cell_id) for result in results]
    cases = {group.summary.case_id for result in results for group in _repeatable(result)}
    return Shard(
        job_id=job.id,
        runtime=cells[0].runtime,
        environment=cells[0].environment,
        device_kind=cells[0].device_kind,
        device_model=cells[0].device_model,
        work=_work(job, cells, sorted(cases)),
        weight=sum(result.cases for result in results),
        fingerprint=fingerprint,
        is_retest=True,
        only_devices=[],
        excluded_chips=[],
    )


def _work(job: Job, cells: list[Cell], repeat: list[str]) -> CaseWork:
    specs = [CellSpec(c.op, c.variant, DType(c.dtype), c.mode, c.check) for c in cells]
    return work_on(specs, job.spec).model_copy(update={"repeat": repeat})


def settle(
    session: Session, job: Job, origin: result_writer.Origin, reports: list[CellReport]
) -> None:
    """Amend the job's results with what the retest found."""
    by_key = {origin.key(job.source, report): report for report in reports}
    ops = {report.op for report in reports}
    for result in rows_of_job(session, job.id, ops):
        if report := by_key.get(result.cell.key):
            _settle_result(session, job, origin, result, report)


def _settle_result(
    session: Session, job: Job, origin: result_writer.Origin, result: Result, report: CellReport
) -> None:
    # A job's build may be wrong on one chip only, and must not take that chip from everyone.
    may_quarantine = result.setup.chip != origin.chip and job.build_id is None
    for group in _repeatable(result):
        failure = group.summary
        repeats = report.repeats.get(failure.case_id, [])
        found = culprit([attempt.verdict for attempt in failure.attempts], repeats)
        if _fails_after_other_cases(failure, report):
            found = Culprit.KERNEL
        evidence = [Attempt(device=origin.device_id, how="repeated", verdict=v) for v in repeats]
        group.summary = failure.model_copy(update={"attempts": [*failure.attempts, *evidence]})
        if found is Culprit.KERNEL:
            group.summary = group.summary.model_copy(update={"confirmed": True})
        elif found is Culprit.CHIP and may_quarantine:
            _quarantine_chip(session, job, origin, result, report, failure.case_id)
            return
        elif found:
            _mark_flaky(session, result, group)


def _fails_after_other_cases(failure: FailureSummary, report: CellReport) -> bool:
    return any(again.depends_on and failure.case_id in again.case_ids for again in report.failures)


def _mark_flaky(session: Session, result: Result, group: FailureGroup) -> None:
    group.summary = group.summary.model_copy(update={"verdict": Verdict.FLAKY, "confirmed": False})
    cases = case_verdicts(session, result)
    flaky = set(group.summary.case_ids)
    result.set_verdicts([Verdict.FLAKY if case in flaky else v for case, v in cases.items()])


def _quarantine_chip(
    session: Session,
    job: Job,
    origin: result_writer.Origin,
    result: Result,
    report: CellReport,
    case_id: str,
) -> None:
    bad = result.setup
    work = _work(job, [result.cell], [case_id])
    for device in devices.registered(session):
        if device.chip == bad.chip and not device.probe:
            device.probe = Probe(runtime=origin.runtime, environment=origin.environment, work=work)
    note = f"{bad.device_id} was quarantined: it fails cases that {origin.device_id} passes"
    log.warning("job=%d %s", job.id, note)
    job.add_note(note)
    if bad.device_id in job.spec.devices:  # Another chip's pass is not what was asked for.
        result.set_verdicts([Verdict.ERROR if v in KERNEL_FAULTS else v for v in result.verdicts])
        result.reason, result.failures, result.failing_classes = note, [], []
    else:
        result_writer.overwrite(session, origin, [(result, report)])
