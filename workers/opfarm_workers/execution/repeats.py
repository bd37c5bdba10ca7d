"""Runs the cases that a shard names, many times each, so that the server can count their faults."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from opfarm_models.messages.reports import CellReport, Symptom
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import cell_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import KERNEL_FAULTS, CellSpec, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import ENDS_PROCESS, CaseResult
from opfarm_workers.execution.case_runs import CaseRun, accuracy_of
from opfarm_workers.execution.replay import STRESS_REPEATS
from opfarm_workers.execution.sessions import RunnerSession

# Runs in one process share its heap, so where runners are cheap a case gets several.
_RUNNERS = 8
# Each of these costs a new runner, or a kill timer.
_MOST = {Verdict.CRASH: 3, Verdict.TIMEOUT: 1}
_LEAST_RUNS = 3


def repeat_cases(work: CaseWork, backend: Backend, stop: threading.Event) -> list[CellReport]:
    """A case that this build does not have is left out, and so is a cell with none."""
    reports = []
    backend.progress.begin(len(work.repeat))
    with RunnerSession(backend, stop, backend.limits.confirming_timeout) as session:
        for cell in dict.fromkeys(work.cells):
            if cell.mode in backend.describe().modes:
                runs = _runs_in(cell, work, backend.target(cell.mode))
                found = {run.case.id: _repeat(run, work, backend, session) for run in runs}
                reports += [_report(cell, found)] if found else []
                backend.progress.cases_done += len(found)
    return reports


def _runs_in(cell: CellSpec, work: CaseWork, target: Target) -> Iterator[CaseRun]:
    for run in _rebuilt(list(dict.fromkeys(work.repeat)), target):
        if cell == cell_of(run.case, cell.mode):
            yield replace(run, accuracy=accuracy_of(work.accuracy, cell.op, cell.dtype))


def _rebuilt(case_ids: list[str], target: Target) -> list[CaseRun]:
    cases = []
    for case_id in case_ids:
        with suppress(ValueError):
            cases.append(case_from_id(case_id, load_catalog()))
    return [CaseRun(case, target, is_named=True) for case in cases if case.exists_on(target)]


def _repeat(
    run: CaseRun, work: CaseWork, backend: Backend, session: RunnerSession
) -> list[Symptom]:
    """After other cases, a fault could make a control fail, and a pass could excuse a failure."""
    if backend.restarts_cheaply or run.case.id in work.after:
        return _in_fresh_runners(run, work, backend, session)
    found: list[Symptom] = []
    deadline = _deadline(backend)
    for result in session.run([run] * work.times):
        is_doubtful = not work.shares_runners if result.is_fault else work.expects_faults
        if is_doubtful and set(result.predecessors) - {run}:
            return _in_fresh_runners(run, work, backend, session)
        found.append(result.symptom)
        clears_chip = work.shares_runners and result.ended_runner
        if len(found) < work.times and (clears_chip or _is_enough(found, deadline)):
            session.start_afresh()  # It may have calls left.
            break
    return found


def _in_fresh_runners(
    run: CaseRun, work: CaseWork, backend: Backend, session: RunnerSession
) -> list[Symptom]:
    predecessors = work.after.get(run.case.id, [])
    # A case that needs itself corrupts memory, which shows only after many calls.
    before = _rebuilt(predecessors, run.target) * (
        STRESS_REPEATS if predecessors == [run.case.id] else 1
    )
    runners = _RUNNERS if backend.restarts_cheaply else 1
    in_one_runner = 1 if before else math.ceil(work.times / runners)
    deadline = _deadline(backend)
    found: list[Symptom] = []
    while len(found) < work.times:
        session.start_afresh()
        wanted = min(in_one_runner, work.times - len(found))
        for result in _in_one_runner(session, before, [run] * wanted):
            found.append(result.symptom)
            if _is_enough(found, deadline):
                session.start_afresh()  # It may have calls left.
                return found
    return found


def _deadline(backend: Backend) -> float:
    return time.monotonic() + backend.limits.triage_budget / 3


def _in_one_runner(
    session: RunnerSession, before: list[CaseRun], runs: list[CaseRun]
) -> Iterator[CaseResult]:
    """A runner that dies among the predecessors has failed this attempt."""
    for at, result in enumerate(session.run([*before, *runs])):
        if at >= len(before) or result.verdict in ENDS_PROCESS:
            yield result
        if result.verdict in ENDS_PROCESS:
            return


def _is_enough(found: list[Symptom], deadline: float) -> bool:
    last = found[-1].verdict
    if last in _MOST and sum(each.verdict is last for each in found) >= _MOST[last]:
        return True
    return len(found) >= _LEAST_RUNS and time.monotonic() > deadline


def _report(cell: CellSpec, found: dict[str, list[Symptom]]) -> CellReport:
    repeats = {case: [each.verdict for each in symptoms] for case, symptoms in found.items()}
    verdicts = {case: Verdict.of_case(each) for case, each in repeats.items()}
    return CellReport(
        **vars(cell),
        case_ids=list(found),
        not_passed={case: each for case, each in verdicts.items() if each is not Verdict.PASS},
        repeats=repeats,
        symptoms={
            case: [each for each in symptoms if each.verdict in KERNEL_FAULTS]
            for case, symptoms in found.items()
        },
    )
