"""Runs the work of one shard."""

import threading
from collections.abc import Iterator

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.failure_reports import failure_of, limit_scripts
from opfarm_workers.execution.first_pass import run_first_pass
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.execution.shrinking import shrink
from opfarm_workers.execution.triage import confirm

_REPEATS = 3


def run_work(work: CaseWork, backend: Backend, stop: threading.Event) -> list[CellReport]:
    """A report for each cell that exists. No runner is left alive.

    Raises `HostFaultError` or `DeviceFaultError` if the shard should run elsewhere, and
    `StoppedError` soon after `stop` is set.
    """
    records, unlisted = _plan(work, backend)
    run_first_pass(records, backend, stop)
    replayer = Replayer(backend, stop)
    groups = confirm(records, replayer)
    shrink([group for some in groups.values() for group in some], replayer)
    reports = list(unlisted)
    for record in records:
        failures = [failure_of(each, backend) for each in sorted(groups[record], key=_urgency)]
        repeats = dict(_repeat(work.repeat, record.cell, backend, stop))
        if report := record.report(failures, repeats):
            reports.append(report)
    limit_scripts(failure for report in reports for failure in report.failures)
    return reports


def _plan(work: CaseWork, backend: Backend) -> tuple[list[CellRecord], list[CellReport]]:
    """The cells that have cases, and reports for those whose cases can't be listed."""
    records, unlisted = [], []
    for cell in dict.fromkeys(work.cells):
        if cell.mode not in backend.describe().modes:  # a job's build may be an older release
            continue
        target = backend.target(cell.mode)
        try:
            op = load_catalog().resolve(cell.op)
            cases = cases_of(op, cell, target, work.level, work.seed, work.classes)
        except Exception as error:  # an op may come from a user's file
            unlisted.append(_without_cases(cell, error))
            continue
        if runs := [CaseRun(case, target) for case in cases]:
            records.append(CellRecord(cell, runs, restarts_cheaply=backend.restarts_cheaply))
    return records, unlisted


def _without_cases(cell: CellSpec, error: Exception) -> CellReport:
    name = f"{cell.op}:{cell.dtype}"
    reason = f"could not list the cases of {cell.op}: {error!r}"
    return CellReport(
        **vars(cell), case_ids=[name], not_passed={name: Verdict.ERROR}, reason=reason
    )


def _urgency(group: CaseGroup) -> tuple[int, int]:
    classes = list(CaseClass)
    simplest = min(classes.index(each.run.case.case_class) for each in group.members)
    return simplest, list(Verdict).index(group.verdict)


def _repeat(
    case_ids: list[str], cell: CellSpec, backend: Backend, stop: threading.Event
) -> Iterator[tuple[str, list[Verdict]]]:
    for case_id in dict.fromkeys(case_ids):
        if run := _run_in(cell, case_id, backend):
            yield case_id, [_verdict_alone(run, backend, stop) for _ in range(_REPEATS)]


def _run_in(cell: CellSpec, case_id: str, backend: Backend) -> CaseRun | None:
    """An id names no mode, so it may belong to several cells. It may also be a shrunk case's."""
    try:
        case = case_from_id(case_id, load_catalog())
    except ValueError:
        return None
    check = Check.GRADIENT if case.wrt else Check.FORWARD
    target = backend.target(cell.mode)
    belongs = cell == CellSpec(case.op.name, case.variant or "", case.dtype, cell.mode, check)
    return CaseRun(case, target) if belongs and case.exists_on(target) else None


def _verdict_alone(run: CaseRun, backend: Backend, stop: threading.Event) -> Verdict:
    with RunnerSession(backend, stop, backend.limits.confirming_timeout) as session:
        return session.run_one(run).verdict
