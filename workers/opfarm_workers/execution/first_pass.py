"""The first run of every case of a shard."""

import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from opfarm_ops.calls import expression_of
from opfarm_runner.protocol import Status
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import Subject, not_judged
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.sessions import RunnerSession

_TURNED_AWAY = frozenset(
    {Status.NO_KERNEL, Status.REFUSED_BY_API, Status.NOT_DECOMPOSED, Status.FALLBACK}
)
_GIVEN_UP = "not run: too many cases of this cell had already hung or crashed"


def survey(records: Sequence[CellRecord], bench: Backend, stop: threading.Event) -> None:
    """Give every case of these cells a verdict.

    Where runners are cheap each mode gets its own, so that one mode's state can't reach another.
    """
    by_runner = defaultdict(list)
    for record in records:
        by_runner[record.cell.mode if bench.restarts_cheaply else ""].append(record)
    for some in by_runner.values():
        with RunnerSession(bench, stop) as session:
            _Survey(some, session).run()


class _Survey:
    def __init__(self, records: Sequence[CellRecord], session: RunnerSession) -> None:
        self._records = records
        self._session = session
        self._record_of = {subject: record for record in records for subject in record.subjects}

    def run(self) -> None:
        self._observe(record.subjects[0] for record in self._records)
        self._spare_alike_calls(
            record for record in self._records if _is_turned_away(record, record.subjects[0])
        )
        self._observe(self._record_of)
        for subject, record in self._record_of.items():
            if subject not in record.seen:
                record.add(not_judged(subject, _GIVEN_UP))

    def _spare_alike_calls(self, doubtful: Iterable[CellRecord]) -> None:
        """In a cell that seems to have no kernel, try only the smallest call of each form.

        Another form may reach another kernel: `x + 1` can run where `x + y` can't.
        """
        forms = [(record, alike) for record in doubtful for alike in _by_form(record.subjects)]
        self._observe(smallest for _, (smallest, *_) in forms)
        for record, (smallest, *others) in forms:
            if _is_turned_away(record, smallest):
                for subject in others:
                    record.seen.setdefault(subject, replace(record.seen[smallest], subject=subject))

    def _observe(self, subjects: Iterable[Subject]) -> None:
        last = time.monotonic()
        for observation in self._session.run(subjects, self._is_wanted):
            record, now = self._record_of[observation.subject], time.monotonic()
            record.add(observation)
            record.seconds += now - last
            last = now

    def _is_wanted(self, subject: Subject) -> bool:
        record = self._record_of[subject]
        return subject not in record.seen and not record.has_given_up


def _is_turned_away(record: CellRecord, subject: Subject) -> bool:
    return subject in record.seen and record.seen[subject].outcome.status in _TURNED_AWAY


def _by_form(subjects: Iterable[Subject]) -> Iterable[list[Subject]]:
    forms = defaultdict(list)
    for subject in sorted(subjects, key=lambda subject: subject.case.size):
        forms[_form_of(subject)].append(subject)
    return forms.values()


def _form_of(subject: Subject) -> Hashable:
    """All that a framework looks at to choose its kernels: not values, and of a shape only this."""
    case = subject.case
    try:
        expression = expression_of(case, subject.target)
    except Exception:  # running the case will report it
        return subject
    tensors = tuple(
        (tensor.dtype, tensor.ndim, min(tensor.size, 2), tensor.is_strided, tensor.is_host)
        for tensor in case.tensors.values()
    )
    broadcasts = len({tensor.shape for tensor in case.tensors.values()}) > 1
    return expression, tensors, broadcasts, case.wrt, case.must_raise
