"""Adding a shard's further runs to the results that they are about."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from opfarm_api.jobs.cases.named import ids_by_mode, ids_like
from opfarm_api.jobs.cases.planning import spec_of, work_on
from opfarm_api.jobs.cases.retests import CHIP_CHECK_RUNS, shard_at
from opfarm_models.database import Session
from opfarm_models.messages.reports import Attempt, CellReport, Symptom
from opfarm_models.messages.workers import CaseWork, Probe
from opfarm_models.queries import (
    cases,
    devices,
    latest,
    result_writer,
    results,
    summaries,
)
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job, Purpose, Shard
from opfarm_models.tables.results import Attempts, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

log = logging.getLogger(__name__)

_HOW = {
    Purpose.CHIP_CHECK: "repeated",
    Purpose.RETEST: "retested",
    Purpose.CONTROL: "on the baseline's build",
}


def record(
    session: Session,
    job: Job,
    shard: Shard,
    work: CaseWork,
    origin: Origin,
    reports: Sequence[CellReport] | None,
) -> None:
    """`reports` is None if the farm could not run the shard."""
    by_key = {origin.key(job.source, report): report for report in reports or []}
    # A case that the baseline's build lacks has no kernel there. The job's own build had it.
    is_absent = reports is not None and shard.purpose is Purpose.CONTROL
    missing = [Symptom(verdict=Verdict.UNSUPPORTED if is_absent else Verdict.ERROR)]
    own = [
        result
        for result in results.rows_of_ops(session, job, {cell.op for cell in work.cells})
        if spec_of(result.cell) in work.cells
        and result.cell.key.place == (shard.device_model, shard.runtime, shard.environment)
    ]
    named_in = ids_by_mode(session, job, shard.runtime)
    with summaries.changing_results(job, own):
        for result in own:
            report = by_key.get(result.cell.key)
            if shard.purpose is Purpose.REPLACEMENT:
                _replace(session, result, shard, origin, report)
                continue
            in_cell = {
                *cases.ids(session, result),
                *(group.summary.case_id for group in result.failures),
            }
            runs = {
                case: runs_in(report, case) or missing for case in work.repeat if case in in_cell
            }
            result_writer.add_attempts(session, result, shard, origin, runs)
            if shard.purpose is Purpose.CHIP_CHECK and (
                case := _bad_chips_case(job, result, origin, runs)
            ):
                _quarantine(session, job, result, shard, origin, case, named_in(result.cell.mode))
            elif shard.purpose is not Purpose.CONTROL:
                _revise(session, result)
            _list_attempts(result, shard.purpose, origin, runs)
    session.flush()
    latest.update(session, own)


def inherit_races(session: Session, job: Job) -> None:
    """A race that was proven on a build is not cleared by a rerun in which it happens to pass."""
    earlier = session.get(Job, job.rerun_of) if job.rerun_of else None
    if not (earlier and job.build_id and earlier.build_id == job.build_id):
        return
    rows = cases.attempts(session, earlier.id)
    own = {result.cell_id: result for result in results.rows_of_job(session, job.id)}
    for old in results.not_passed(session, earlier.id):
        if old.blocking and (result := own.get(old.cell_id)):
            verdicts = cases.verdicts(session, old)
            for row in rows.get(old.id, []):
                runs = {c: each for c, each in row.runs.items() if verdicts.get(c) is Verdict.FLAKY}
                if runs and row.purpose in (Purpose.RETEST, Purpose.CONTROL):
                    same = {
                        "purpose": row.purpose,
                        "setup_id": row.setup_id,
                        "build_id": row.build_id,
                    }
                    session.add(Attempts(**same, result_id=result.id, runs=runs))
            with summaries.changing_results(job, [result]):
                _revise(session, result)
    latest.update(session, list(own.values()))


def runs_in(report: CellReport | None, case: str) -> list[Symptom]:
    if report is None:
        return []
    faults = iter(report.symptoms.get(case, []))
    cause = next((each.cause for each in report.failures if case in each.case_ids), "")
    return [
        next(faults, Symptom(verdict=verdict, cause=cause))
        if verdict in KERNEL_FAULTS
        else Symptom(verdict=verdict)
        for verdict in report.repeats.get(case, [])
    ]


def _revise(session: Session, result: Result) -> None:
    """Derive each case's verdict anew from all its attempts on the job's build."""
    rows = cases.attempts(session, result.job_id, [result.id])[result.id]
    own = [row for row in rows if row.purpose in (Purpose.CHIP_CHECK, Purpose.RETEST)]
    verdicts = {
        case: Verdict.of_case([first, *(each.verdict for row in own for each in row.of(case))])
        for case, first in zip(cases.ids(session, result), result.first_verdicts, strict=True)
    }
    result.revise(list(verdicts.values()))
    for group in result.failures:
        failure = group.summary
        again = (each for row in own for case in failure.case_ids for each in row.of(case))
        if all(verdicts.get(case) is Verdict.FLAKY for case in failure.case_ids):
            group.summary = failure.model_copy(
                update={"verdict": Verdict.FLAKY, "confirmed": False}
            )
        elif any(each.verdict in KERNEL_FAULTS for each in again):
            group.summary = failure.model_copy(update={"confirmed": True})


def _list_attempts(
    result: Result, purpose: Purpose, origin: Origin, runs: Mapping[str, list[Symptom]]
) -> None:
    """Show each failure's further runs beside the worker's own."""
    for group in result.failures:
        failure = group.summary
        case = next((each for each in (failure.case_id, *failure.case_ids) if each in runs), "")
        verdicts = [each.verdict for each in runs.get(case, [])]
        counts = (
            Counter(verdicts).items()
            if len(verdicts) > CHIP_CHECK_RUNS
            else ((each, 1) for each in verdicts)
        )
        added = [
            Attempt(device=origin.device_id, how=_HOW[purpose], verdict=verdict, times=times)
            for verdict, times in counts
        ]
        group.summary = failure.model_copy(update={"attempts": [*failure.attempts, *added]})


def is_chips_fault(first_chip: Sequence[Verdict], second_chip: Sequence[Verdict]) -> bool:
    always_failed = len(first_chip) >= CHIP_CHECK_RUNS and set(first_chip) <= KERNEL_FAULTS
    return (
        always_failed and len(second_chip) >= CHIP_CHECK_RUNS and set(second_chip) == {Verdict.PASS}
    )


def _bad_chips_case(
    job: Job, result: Result, origin: Origin, runs: Mapping[str, list[Symptom]]
) -> str | None:
    # What a job brings may be wrong on one chip only, and must not take that chip from everyone.
    if job.runs_code or job.spec.flags or result.setup.chip == origin.chip:
        return None
    for failure in (group.summary for group in result.failures):
        checked = (runs.get(case, []) for case in {failure.case_id, *failure.case_ids})
        there = [each.verdict for symptoms in checked for each in symptoms]
        if failure.case_id in runs and is_chips_fault(
            [each.verdict for each in failure.attempts], there
        ):
            return failure.case_id
    return None


def _quarantine(
    session: Session,
    job: Job,
    result: Result,
    shard: Shard,
    origin: Origin,
    case: str,
    named: Sequence[str],
) -> None:
    bad = result.setup
    cell = spec_of(result.cell)
    work = work_on([cell], job, ids_like(cell, named))
    probe = Probe(
        runtime=origin.runtime,
        environment=origin.environment,
        work=work.model_copy(update={"repeat": [case]}),
    )
    for device in devices.registered(session):
        if device.chip == bad.chip and not device.probe:
            device.probe = probe
    note = f"{bad.device_id} was quarantined: it fails cases that {origin.device_id} passes"
    log.warning("job=%d %s", job.id, note)
    job.add_note(note)
    # Nothing that it ran can be trusted, until another chip has run the cell.
    result.revise([Verdict.ERROR if each in KERNEL_FAULTS else each for each in result.verdicts])
    result.reason, result.failures, result.failing_classes = note, [], []
    if bad.device_id not in job.spec.devices:  # Or another chip's pass is not what was asked for.
        replacement = shard_at(job, result.cell, work, Purpose.REPLACEMENT, shard.fingerprint)
        replacement.excluded_chips = [bad.chip]
        summaries.add_shards(session, job, [replacement])


def _replace(
    session: Session, result: Result, shard: Shard, origin: Origin, report: CellReport | None
) -> None:
    """The bad chip's attempts move to a row of their own, and the result becomes the new chip's."""
    if report:
        kept = {case: [each] for case, each in cases.symptoms(session, result, first=True).items()}
        result_writer.add_attempts(session, result, shard, Origin.of_result(result), kept)
        result_writer.overwrite(session, origin, result, report)
