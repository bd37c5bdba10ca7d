"""Repeating a failure, to tell a wrong kernel from a bad chip or from chance."""

import logging
from collections.abc import Sequence
from enum import Enum, auto

from sqlalchemy.orm import Session

from opfarm_api.jobs.eligibility import can_be_run
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import Attempt, CellReport, FailureSummary
from opfarm_models.messages.workers import CaseWork, Probe
from opfarm_models.queries import devices, result_writer
from opfarm_models.queries.results import whole_results
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Cell, FailureGroup, Result
from opfarm_ops import vocabulary
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, DType, Verdict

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


def ask_another_chip(session: Session, job: Job, device: Device, results: list[Result]) -> None:
    suspects = [result for result in results if _repeatable(result)]
    if job.source is not Source.FARM or not suspects:
        return
    shard = _recheck(session, job, suspects)
    shard.excluded_chips = [device.chip]
    if can_be_run(devices.registered(session), job, shard):
        session.add(shard)


def ask_again(session: Session, job: Job, result: Result) -> None:
    """For a new failure that the worker had no time to confirm."""
    session.add(_recheck(session, job, [result]))


def _repeatable(result: Result) -> list[FailureGroup]:
    return [
        group
        for group in result.failures
        if group.summary.verdict in KERNEL_FAULTS and not group.summary.depends_on
    ]


def _recheck(session: Session, job: Job, results: list[Result]) -> Shard:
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
        is_recheck=True,
        only_devices=[],
        excluded_chips=[],
    )


def _work(job: Job, cells: list[Cell], repeat: list[str]) -> CaseWork:
    return CaseWork(
        cells=[
            vocabulary.CellSpec(c.op, c.variant, DType(c.dtype), c.mode, c.check) for c in cells
        ],
        level=job.spec.level,
        seed=job.spec.seed,
        classes=job.spec.classes or list(CaseClass),
        repeat=repeat,
    )


def settle(
    session: Session, job: Job, origin: result_writer.Origin, reports: list[CellReport]
) -> None:
    """Amend the job's results with what the recheck found."""
    by_key = {origin.key(job.source, report): report for report in reports}
    ops = {report.op for report in reports}
    query = whole_results().where(Result.job_id == job.id, Cell.op.in_(ops))
    for result in session.scalars(query).all():
        if report := by_key.get(result.cell.key):
            _settle_result(session, job, origin, result, report)


def _settle_result(
    session: Session, job: Job, origin: result_writer.Origin, result: Result, report: CellReport
) -> None:
    # A job's build may be wrong on one chip only, and must not take that chip from everyone.
    may_blame = result.setup.chip != origin.chip and job.build_id is None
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
        elif found is Culprit.CHIP and may_blame:
            _blame_chip(session, job, origin, result, report, failure.case_id)
            return
        elif found:
            _mark_flaky(session, result, group)


def _fails_after_other_cases(failure: FailureSummary, report: CellReport) -> bool:
    return any(again.depends_on and failure.case_id in again.case_ids for again in report.failures)


def _mark_flaky(session: Session, result: Result, group: FailureGroup) -> None:
    group.summary = group.summary.model_copy(update={"verdict": Verdict.FLAKY, "confirmed": False})
    cases = result_writer.case_verdicts(session, result)
    flaky = set(group.summary.case_ids)
    result.set_verdicts([Verdict.FLAKY if case in flaky else v for case, v in cases.items()])


def _blame_chip(
    session: Session,
    job: Job,
    origin: result_writer.Origin,
    result: Result,
    report: CellReport,
    case_id: str,
) -> None:
    blamed = result.setup
    work = _work(job, [result.cell], [case_id])
    for device in devices.registered(session):
        if device.chip == blamed.chip and not device.probe:
            device.probe = Probe(runtime=origin.runtime, environment=origin.environment, work=work)
    note = f"{blamed.device_id} was quarantined: it fails cases that {origin.device_id} passes"
    log.warning("job=%d %s", job.id, note)
    job.notes = list(dict.fromkeys([*job.notes, note]))
    if blamed.device_id in job.spec.devices:  # Another chip's pass is not what was asked for.
        result.set_verdicts([Verdict.ERROR if v in KERNEL_FAULTS else v for v in result.verdicts])
        result.reason, result.failures, result.failing_classes = note, [], []
    else:
        result_writer.overwrite(session, origin, [(result, report)])
