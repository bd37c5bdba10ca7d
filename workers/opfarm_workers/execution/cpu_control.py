"""Whose failure it is: runs a failing case on the same framework's CPU kernels."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from opfarm_models.messages.kernels import Blame
from opfarm_models.symptoms import is_worse
from opfarm_ops.allowances import Allowance
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import ENDS_PROCESS, CaseResult, result_of
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.errors import DeviceFaultError, DiskFullError, HostFaultError
from opfarm_workers.execution.sessions import RunnerSession


class CpuControl:
    """It changes no verdict. When it can't run, or its time is spent, the blame is None.

    A full disk is raised, since on another host the blame would be known.
    """

    def __init__(self, backend: Backend, stop: threading.Event) -> None:
        self._session = None if backend.kind == "cpu" else RunnerSession(backend.on_cpu(), stop)
        self._allowances = backend.allowances
        self._seconds_left = backend.limits.triage_budget

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._session:
            self._session.start_afresh()

    def blame(self, failure: CaseResult, after: Sequence[CaseRun] = ()) -> Blame | None:
        if self._session is None:
            return Blame.FRAMEWORK
        if self._seconds_left <= 0:
            return None
        started = time.monotonic()
        try:
            runs = [
                replace(run, target=replace(run.target, device="cpu"))
                for run in (*after, failure.run)
            ]
            return _compare(failure, _run(self._session, runs), self._allowances)
        except DiskFullError:
            raise
        except (DeviceFaultError, HostFaultError):
            self._seconds_left = 0
            return None
        finally:
            self._seconds_left -= time.monotonic() - started

    def settle(self, group: CaseGroup) -> None:
        """Its cases were controlled one by one, before triage knew what they need."""
        if group.prerequisites or group.times > 1:
            after = [*group.prerequisites, *[group.representative.run] * (group.times - 1)]
            group.blame = self.blame(group.representative, after)
            return
        group.blame = group.blame or self._blame_of_all(group.members)
        if group.unshrunk and self.blame(group.representative) is not group.blame:
            group.representative = group.unshrunk  # The smaller case shows another bug.

    def _blame_of_all(self, failures: Sequence[CaseResult]) -> Blame | None:
        """The framework's failures may be let through, so one case can't speak for the others."""
        blames = map(self.blame, failures)
        first = next(blames)
        return first if first and all(each is first for each in blames) else None


def _run(session: RunnerSession, runs: Sequence[CaseRun]) -> CaseResult:
    if len(runs) == 1:
        result = session.run_one(runs[0])
        if not (result.verdict is Verdict.CRASH and result.position):
            return result
    session.start_afresh()  # An earlier case may have corrupted the heap.
    for result in session.run(runs):
        if result.verdict in ENDS_PROCESS:
            break
    session.start_afresh()
    return result


def _compare(
    on_device: CaseResult, on_cpu: CaseResult, allowances: Sequence[Allowance]
) -> Blame | None:
    """A device that fails in another way than the CPU, or far worse, may have a bug of its own."""
    if on_cpu.verdict is Verdict.PASS:
        return None if _shares_quirk(on_device, on_cpu, allowances) else Blame.DEVICE
    is_alike = on_cpu.fails_like(on_device) or _misses_no_more(on_device, on_cpu, allowances)
    return Blame.FRAMEWORK if is_alike and not is_worse(on_device.symptom, on_cpu.symptom) else None


def _shares_quirk(
    on_device: CaseResult, on_cpu: CaseResult, allowances: Sequence[Allowance]
) -> bool:
    """The CPU does the same, and passes by a convention of its own. That may be shared code."""
    run = on_device.run
    if run.case.conventions(run.target) == run.case.conventions(on_cpu.run.target):
        return False
    return result_of(run, run.prepare(), on_cpu.outcome, allowances).fails_like(on_device)


def _misses_no_more(
    on_device: CaseResult, on_cpu: CaseResult, allowances: Sequence[Allowance]
) -> bool:
    """A formula that overflows may end in infinity on one and in NaN on the other."""
    if not all(each.wrong_elements and each.outcome.outputs for each in (on_device, on_cpu)):
        return False
    ours, theirs = (each.mismatch(allowances) for each in (on_device, on_cpu))
    if not (ours and theirs and ours.expected.name == theirs.expected.name):
        return False
    return not (ours.wrong & ~theirs.wrong).any()
