"""The self-test: can this runtime, on this device, compute at all?"""

import threading
from collections.abc import Iterator

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.errors import DeviceFaultError, HostFaultError
from opfarm_workers.execution.sessions import RunnerSession

# Each gives an output that depends on every input element, and needs no more than one kernel.
_SELF_TEST_OPS = ("reshape", "add", "multiply", "rsqrt", "subtract", "divide")
_ENOUGH_RIGHT = 2


def self_test(backend: Backend) -> str | None:
    """None if the device may have work, else the cause.

    A wrong or missing kernel is for a job to report. So this stops once two ops are right, and
    objects only if it runs out of ops with more wrong than right.
    """
    if backend.has_used_runner:
        if _objection(backend) is None:
            return None
        backend.drop_runner()  # An earlier case may have spoilt the runner, and not the device.
    return _objection(backend)


def _objection(backend: Backend) -> str | None:
    right, wrong = 0, list[CaseResult]()
    try:
        with RunnerSession(backend, threading.Event()) as session:
            for run in _test_runs(backend):
                result = session.run_one(run)
                right += result.verdict is Verdict.PASS
                if right == _ENOUGH_RIGHT:
                    return None
                if result.is_fault or result.verdict is Verdict.ERROR:
                    wrong.append(result)
    except (DeviceFaultError, HostFaultError) as error:
        return str(error)
    return _complaint(wrong, backend) if len(wrong) > max(right, 1) else None


def _test_runs(backend: Backend) -> Iterator[CaseRun]:
    target = backend.target(backend.describe().modes[0])
    for op in map(load_catalog().resolve, _SELF_TEST_OPS):
        if op.spelling(target.runtime, target.mode):
            cell = CellSpec(op.name, "", DType.FLOAT32, target.mode, Check.FORWARD)
            cases = cases_of(op, cell, target, Level.SMOKE, classes=[CaseClass.ORDINARY])
            yield from [CaseRun(case, target) for case in cases if case.has_answer(target)][:1]


def _complaint(wrong: list[CaseResult], backend: Backend) -> str:
    ops = ", ".join(each.run.case.op.name for each in wrong)
    return f"{backend.runtime} gets {ops} wrong on {backend.kind}: {wrong[0].summary}"
