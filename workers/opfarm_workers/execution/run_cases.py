"""Runs the work of one shard."""

import threading
from collections.abc import Sequence

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.cell_plans import CellPlanner
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.cpu_control import CpuControl
from opfarm_workers.execution.failure_reports import failure_of, limit_scripts
from opfarm_workers.execution.first_pass import run_first_pass
from opfarm_workers.execution.group_stacks import add_stacks
from opfarm_workers.execution.limits import compiling_seconds, seconds_for_size
from opfarm_workers.execution.memory_limit import as_one_shard
from opfarm_workers.execution.repeats import repeat_cases
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.execution.shrinking import shrink
from opfarm_workers.execution.triage import confirm


@as_one_shard()
def run_work(work: CaseWork, backend: Backend, stop: threading.Event) -> list[CellReport]:
    """A report for each cell that exists.

    Raises `HostFaultError` or `DeviceFaultError` if the shard should run elsewhere, and
    `StoppedError` soon after `stop` is set.
    """
    if work.repeat:
        return repeat_cases(work, backend, stop)
    planner = CellPlanner(work, backend)
    records = list(filter(None, map(planner.record_for, dict.fromkeys(work.cells))))
    with CpuControl(backend, stop) as control:
        run_first_pass(records, backend, control, stop)
        groups = look_into_failures(records, backend, control, stop)
    reports = (report_of(record, groups[record], backend) for record in records)
    found = [*planner.unlisted, *filter(None, reports)]
    limit_scripts(failure for report in found for failure in report.failures)
    return found


def look_into_failures(
    records: Sequence[CellRecord], backend: Backend, control: CpuControl, stop: threading.Event
) -> dict[CellRecord, list[CaseGroup]]:
    """Each cell's groups, confirmed, shrunk and blamed."""
    replayer = Replayer(backend, stop)
    if backend.limits.triage_budget:
        replayer.deadline += compiling_seconds(record.cell.mode for record in records)
        replayer.deadline += sum(map(_seconds_for_large_failures, records))
    groups = confirm(records, replayer)
    every_group = [group for some in groups.values() for group in some]
    if backend.restarts_cheaply:  # Elsewhere, shrinking shares the runners that confirm.
        shrink(every_group, replayer)
    for group in every_group:
        control.settle(group)
    add_stacks(every_group, replayer)
    return groups


def _seconds_for_large_failures(record: CellRecord) -> float:
    """Confirming a model's call must leave time to shrink it, or it would have no script."""
    return seconds_for_size(min((each.run.case.size for each in record.faults()), default=0))


def report_of(record: CellRecord, groups: list[CaseGroup], backend: Backend) -> CellReport | None:
    return record.report([failure_of(each, backend) for each in sorted(groups, key=_urgency)])


def _urgency(group: CaseGroup) -> tuple[int, int]:
    classes = list(CaseClass)
    simplest = min(classes.index(each.run.case.case_class) for each in group.members)
    return simplest, list(Verdict).index(group.verdict)
