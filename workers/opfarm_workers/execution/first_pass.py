"""The first run of every case of a shard."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from opfarm_models.messages.formatting import counted
from opfarm_ops.calls import expression_of
from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import CaseResult, farm_error
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import GIVEN_UP, CellRecord
from opfarm_workers.execution.cpu_control import CpuControl
from opfarm_workers.execution.sessions import RunnerSession

_NOT_RUN_ON_DEVICE = frozenset(
    {Status.NO_KERNEL, Status.REFUSED_BY_API, Status.NOT_DECOMPOSED, Status.FALLBACK}
)
# Each of these costs a kill timer or a slow start, and the cell's verdict is settled by the first.
_MOST_TIMEOUTS = 8
_MOST_SLOW_RESTARTS = 16
# Past this many in one op, each of its cells stops at its first.
_MOST_SLOW_RESTARTS_IN_AN_OP = 32


def run_first_pass(
    records: Sequence[CellRecord], backend: Backend, control: CpuControl, stop: threading.Event
) -> None:
    """Give every case of these cells a verdict.

    Where runners are cheap each mode gets its own, so that one mode's state can't reach another.
    Elsewhere they go op by op, which lets one runner confirm the failures of many ops.
    """
    parts = defaultdict(list)
    for record in records:
        parts[record.cell.mode if backend.restarts_cheaply else record.cell.op].append(record)
    backend.progress.begin(sum(len(record.runs) for record in records))
    # A stack costs several cheap restarts, but little beside a kill timer or a slow start.
    stack_for = {Status.TIMED_OUT} | (set() if backend.restarts_cheaply else {Status.CRASHED})
    for some in parts.values():
        with RunnerSession(backend, stop, stack_for=stack_for) as session:
            _FirstPass(some, session, backend, control).run()


class _FirstPass:
    def __init__(
        self,
        records: Sequence[CellRecord],
        session: RunnerSession,
        backend: Backend,
        control: CpuControl,
    ) -> None:
        self._records = records
        self._session = session
        self._backend = backend
        self._control = control
        self._record_of = {run: record for record in records for run in record.runs}
        self._restarts = Counter[CellRecord]()
        self._done_before = backend.progress.cases_done

    def run(self) -> None:
        self._run_and_record(record.runs[0] for record in self._records)
        self._spare_alike_calls(
            record for record in self._records if _lacks_kernel(record, record.runs[0])
        )
        self._run_and_record(self._record_of)
        for run, record in self._record_of.items():
            if run not in record.seen:
                record.add(farm_error(run, GIVEN_UP))
        self._backend.progress.cases_done = self._done_before + len(self._record_of)
        self._backend.progress.delay = ""

    def _spare_alike_calls(self, doubtful: Iterable[CellRecord]) -> None:
        """In a cell that seems to have no kernel, try only the smallest call of each form.

        Another form may reach another kernel: `x + 1` can run where `x + y` can't.
        """
        forms = [(record, alike) for record in doubtful for alike in _by_form(record.runs)]
        self._run_and_record(smallest for _, (smallest, *_) in forms)
        for record, (smallest, *others) in forms:
            if _lacks_kernel(record, smallest):
                for run in others:
                    record.seen.setdefault(run, replace(record.seen[smallest], run=run))

    def _run_and_record(self, runs: Iterable[CaseRun]) -> None:
        """After a crash, the same kernel's other cases go first.

        Each that crashes too is then the first of its runner, and needs no start to show that.
        """
        waiting = list(runs)
        while crash := self._run_until_slow_crash(waiting):
            cell = self._record_of[crash.run].cell
            alike = (each for each in self._records if each.cell.dtype == cell.dtype)
            waiting = list(dict.fromkeys([*(run for each in alike for run in each.runs), *waiting]))

    def _run_until_slow_crash(self, runs: Sequence[CaseRun]) -> CaseResult | None:
        last = time.monotonic()
        for result in self._session.run(runs, self._is_wanted):
            record, now = self._record_of[result.run], time.monotonic()
            if result.is_fault:
                self._backend.expect_restarts()
                result.blame = self._control.blame(result)
            record.add(result)
            record.seconds += now - last
            last = time.monotonic()
            self._backend.progress.cases_done += 1
            if result.ended_runner and not self._backend.restarts_cheaply:
                self._count_restart(record)
                if result.verdict is Verdict.CRASH:
                    return result
        return None

    def _count_restart(self, record: CellRecord) -> None:
        self._restarts[record] += 1
        ended = counted(self._restarts.total(), "runner")
        self._backend.progress.delay = (
            f"{record.cell.op} has ended {ended}, and each is slow to start"
        )

    def _is_wanted(self, run: CaseRun) -> bool:
        record = self._record_of[run]
        return run not in record.seen and not self._has_given_up(record)

    def _has_given_up(self, record: CellRecord) -> bool:
        is_costly_op = self._restarts.total() >= _MOST_SLOW_RESTARTS_IN_AN_OP
        most_restarts = 1 if is_costly_op else _MOST_SLOW_RESTARTS
        return record.timeouts >= _MOST_TIMEOUTS or self._restarts[record] >= most_restarts


def _lacks_kernel(record: CellRecord, run: CaseRun) -> bool:
    return run in record.seen and record.seen[run].outcome.status in _NOT_RUN_ON_DEVICE


def _by_form(runs: Iterable[CaseRun]) -> Iterable[list[CaseRun]]:
    forms = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.case.size):
        forms[_form_of(run)].append(run)
    return forms.values()


def _form_of(run: CaseRun) -> Hashable:
    """All that a framework looks at to choose its kernels: not values, and of a shape only this."""
    case = run.case
    try:
        expression = expression_of(case, run.target)
    except Exception:  # running the case will report it
        return run
    tensors = tuple(
        (tensor.dtype, tensor.ndim, min(tensor.size, 2), tensor.view, tensor.is_host)
        for tensor in case.tensors.values()
    )
    broadcasts = len({tensor.shape for tensor in case.tensors.values()}) > 1
    return expression, tensors, broadcasts, case.out, case.dy, case.wrt, case.is_valid
