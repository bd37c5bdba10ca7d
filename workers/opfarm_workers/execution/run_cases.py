"""Runs the work of one shard."""

import threading

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.long_cases import long_cases
from opfarm_ops.vocabulary import CaseClass, CellSpec, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_runs import CaseRun, accuracy_of
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.cpu_control import CpuControl
from opfarm_workers.execution.failure_reports import failure_of, limit_scripts
from opfarm_workers.execution.first_pass import run_first_pass
from opfarm_workers.execution.group_stacks import add_stacks
from opfarm_workers.execution.limits import compiling_seconds
from opfarm_workers.execution.repeats import repeat_cases
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.execution.shrinking import shrink
from opfarm_workers.execution.triage import confirm


def run_work(work: CaseWork, backend: Backend, stop: threading.Event) -> list[CellReport]:
    """A report for each cell that exists.

    Raises `HostFaultError` or `DeviceFaultError` if the shard should run elsewhere, and
    `StoppedError` soon after `stop` is set.
    """
    if work.repeat:
        return repeat_cases(work, backend, stop)
    records, unlisted = _plan(work, backend)
    with CpuControl(backend, stop) as control:
        run_first_pass(records, backend, control, stop)
        replayer = Replayer(backend, stop)
        if backend.limits.triage_budget:
            replayer.deadline += compiling_seconds(cell.mode for cell in work.cells)
        groups = confirm(records, replayer)
        every_group = [group for some in groups.values() for group in some]
        if backend.restarts_cheaply:  # Elsewhere, shrinking shares the runners that confirm.
            shrink(every_group, replayer)
        for group in every_group:
            control.settle(group)
    add_stacks(every_group, replayer)
    reports = list(unlisted)
    for record in records:
        failures = [failure_of(each, backend) for each in sorted(groups[record], key=_urgency)]
        if report := record.report(failures):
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
            cases += long_cases(cases, target, work.level, large=work.large)
        except Exception as error:  # an op may come from a user's file
            unlisted.append(_without_cases(cell, error))
            continue
        accuracy = accuracy_of(work.accuracy, cell.op, cell.dtype)
        if runs := [CaseRun(case, target, accuracy) for case in cases]:
            records.append(CellRecord(cell, runs))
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
