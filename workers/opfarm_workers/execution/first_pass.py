"""The first run of every case of a shard."""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from opfarm_ops.calls import expression_of
from opfarm_runner.protocol import Status
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import not_judged
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import GIVEN_UP, CellRecord
from opfarm_workers.execution.sessions import RunnerSession

_NOT_RUN_ON_DEVICE = frozenset(
    {Status.NO_KERNEL, Status.REFUSED_BY_API, Status.NOT_DECOMPOSED, Status.FALLBACK}
)


def run_first_pass(records: Sequence[CellRecord], backend: Backend, stop: threading.Event) -> None:
    """Give every case of these cells a verdict.

    Where runners are cheap each mode gets its own, so that one mode's state can't reach another.
    """
    by_runner = defaultdict(list)
    for record in records:
        by_runner[record.cell.mode if backend.restarts_cheaply else ""].append(record)
    for some in by_runner.values():
        with RunnerSession(backend, stop) as session:
            _FirstPass(some, session).run()


class _FirstPass:
    def __init__(self, records: Sequence[CellRecord], session: RunnerSession) -> None:
        self._records = records
        self._session = session
        self._record_of = {run: record for record in records for run in record.runs}

    def run(self) -> None:
        self._run_and_record(record.runs[0] for record in self._records)
        self._spare_alike_calls(
            record for record in self._records if _lacks_kernel(record, record.runs[0])
        )
        self._run_and_record(self._record_of)
        for run, record in self._record_of.items():
            if run not in record.seen:
                record.add(not_judged(run, GIVEN_UP))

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
        last = time.monotonic()
        for result in self._session.run(runs, self._is_wanted):
            record, now = self._record_of[result.run], time.monotonic()
            record.add(result)
            record.seconds += now - last
            last = now

    def _is_wanted(self, run: CaseRun) -> bool:
        record = self._record_of[run]
        return run not in record.seen and not record.has_given_up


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
        (tensor.dtype, tensor.ndim, min(tensor.size, 2), tensor.is_strided, tensor.is_host)
        for tensor in case.tensors.values()
    )
    broadcasts = len({tensor.shape for tensor in case.tensors.values()}) > 1
    return expression, tensors, broadcasts, case.wrt, case.must_raise
