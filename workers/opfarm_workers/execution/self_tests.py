"""The self-test: can this runtime, on this device, compute at all?"""

import threading
from collections.abc import Iterator

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import Observation, Subject
from opfarm_workers.execution.errors import DeviceFaultError, HostFaultError
from opfarm_workers.execution.sessions import RunnerSession

# Each gives an output that depends on every input element, and needs no more than one kernel.
_PROBES = ("reshape", "add", "multiply", "rsqrt", "subtract", "divide")
_ENOUGH_RIGHT = 2


def self_test(bench: Backend) -> str | None:
    """None if the device may have work, else the cause.

    A wrong or missing kernel is for a job to report. So this stops once two ops are right, and
    objects only if it runs out of ops with more wrong than right.
    """
    right, wrong = 0, list[Observation]()
    try:
        with RunnerSession(bench, threading.Event()) as session:
            for subject in _probes(bench):
                [observation] = session.run([subject])
                right += observation.verdict is Verdict.PASS
                if right == _ENOUGH_RIGHT:
                    return None
                if observation.is_fault or observation.verdict is Verdict.ERROR:
                    wrong.append(observation)
    except (DeviceFaultError, HostFaultError) as error:
        return str(error)
    return _complaint(wrong, bench) if len(wrong) > max(right, 1) else None


def _probes(bench: Backend) -> Iterator[Subject]:
    target = bench.target(bench.describe().modes[0])
    for op in map(load_catalog().resolve, _PROBES):
        if op.spelling(target.runtime, target.mode):
            cell = CellSpec(op.name, "", DType.FLOAT32, target.mode, Check.FORWARD)
            cases = cases_of(op, cell, target, Level.SMOKE, classes=[CaseClass.ORDINARY])
            yield from [Subject(case, target) for case in cases if not case.must_raise][:1]


def _complaint(wrong: list[Observation], bench: Backend) -> str:
    ops = ", ".join(each.subject.case.op.name for each in wrong)
    return f"{bench.runtime} gets {ops} wrong on {bench.kind}: {wrong[0].summary}"
