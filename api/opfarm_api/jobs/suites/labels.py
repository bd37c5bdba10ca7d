"""Keeping a test in one cell. Its op, dtype and check are labels, which may be corrected.

A test that dies early tells less of itself, and a new release or rule may name it otherwise. In
another cell it would lose its history and its known failure, and leave a stale verdict behind.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cache
from typing import NamedTuple

from opfarm_models.database import Session
from opfarm_models.messages.patterns import CellPattern
from opfarm_models.messages.reports import UNKNOWN, CellReport
from opfarm_models.queries import overviews, projects, suites
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Place
from opfarm_ops.vocabulary import Check, Verdict


class _Labels(NamedTuple):
    op: str
    dtype: str
    check: Check

    @classmethod
    def of(cls, test: Cell | CellReport) -> "_Labels":
        return cls(test.op, test.dtype, test.check)

    def filled_from(self, other: "_Labels") -> "_Labels":
        op = other.op if self.op == UNKNOWN else self.op
        return self._replace(op=op, dtype=other.dtype if self.dtype == UNKNOWN else self.dtype)


def in_own_cells(
    session: Session,
    job: Job,
    origin: Origin,
    reports: Sequence[CellReport],
    stated: Container[str],
) -> list[CellReport]:
    """The reports, each with the labels of its test's cell, once those have been corrected.

    The tests in `stated` gave their dtype outright, and have a cell for each that they give.
    """
    place = Place(origin.device_model, origin.runtime, origin.environment)
    test_ids = {report.variant for report in reports}
    known = defaultdict(list)
    for cell, has_passed in suites.cells_of_tests(
        session, job.project, job.source, place, test_ids
    ):
        known[cell.variant, cell.mode].append((cell, has_passed))
    on_main = job.history_branch in projects.branches(session, job.project, None)

    @cache  # Few reports relabel any test.
    def excused() -> list[CellPattern]:
        return [entry.pattern for entry in projects.known_failures_in_force(session, job.project)]

    def in_own_cell(report: CellReport) -> CellReport:
        cells = known[report.variant, report.mode]
        if report.variant in stated and report.dtype != UNKNOWN:
            cells = [each for each in cells if each[0].dtype in (report.dtype, UNKNOWN)]
        if not cells:
            return report
        cell, has_passed = cells[-1]
        old, new = _Labels.of(cell), _Labels.of(report)
        is_trusted = on_main and (report.verdict is Verdict.PASS or not has_passed)
        wanted = new.filled_from(old) if is_trusted else old.filled_from(new)
        # Release 0.1.0 may have left a test several cells.
        if all(_Labels.of(other) != wanted for other, _ in cells):
            _relabel(cell, wanted, excused())
        return report.model_copy(update=_Labels.of(cell)._asdict())

    before = [(cell, _Labels.of(cell)) for cells in known.values() for cell, _ in cells]
    with session.no_autoflush:
        settled = list(map(in_own_cell, reports))
    if any(_Labels.of(cell) != labels for cell, labels in before):
        overviews.note_relabeling(session, job)
    session.flush()
    return settled


def _relabel(cell: Cell, labels: _Labels, excused: Sequence[CellPattern]) -> None:
    """Unless a known failure names it by the labels that it has."""
    fields = cell.key._asdict() | labels._asdict()
    relabelled = Cell(**fields, device_kind=cell.device_kind)
    if all(pattern.matches(relabelled) for pattern in excused if pattern.matches(cell)):
        cell.op, cell.dtype, cell.check = labels
