"""Recording a file's tests. The file has a cell of its own only where no test is to blame."""

from collections.abc import Sequence

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.jobs.suites import cells, labels
from opfarm_api.jobs.suites.classification import Namer, Naming
from opfarm_models.database import Session
from opfarm_models.messages.reports import REMOVED, CellReport, Failure
from opfarm_models.messages.suites import TestReport
from opfarm_models.messages.workers import FileWork
from opfarm_models.queries import cases, projects, result_writer, results, suites
from opfarm_models.queries.briefs import Brief
from opfarm_models.queries.result_writer import Origin
from opfarm_models.queries.suites import SEPARATOR, file_of
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

_BATCH = 1000
_LOSES_TESTS = KERNEL_FAULTS | {Verdict.UNSUPPORTED}


def record(
    session: Session, job: Job, origin: Origin, work: FileWork, tests: Sequence[TestReport]
) -> None:
    if not tests or len({test.name for test in tests}) < len(tests):
        raise InvalidRequestError("report each test once, or else the file", "tests")
    namer = Namer(load_catalog(), projects.settings_of(session, job.project).naming)
    case = cells.case_of(work.suite.flags_of(work.file, job.spec.flags))

    def report(test: TestReport) -> CellReport:
        naming = namer.name(work.file, test.name, test.properties, work.suite.mode, test.traits)
        return cells.report_of(work.file, test, naming, case)

    def in_own_cells(some: Sequence[TestReport]) -> list[CellReport]:
        stated = {cells.id_of(work.file, test.name) for test in some if "dtype" in test.properties}
        return labels.in_own_cells(session, job, origin, [report(test) for test in some], stated)

    starts = range(0, len(tests), _BATCH)
    reports = [each for start in starts for each in in_own_cells(tests[start : start + _BATCH])]
    if all(test.name for test in tests):
        ran = any(test.verdict is not Verdict.UNSUPPORTED for test in tests)
        verdict = Verdict.PASS if ran else Verdict.UNSUPPORTED
        [file] = in_own_cells([TestReport(name="", verdict=verdict)])
        # Or the matrix would go on showing a fault that the file no longer has.
        if suites.latest_differs(session, job.project, origin.key(job.source, file), file.verdict):
            reports.append(file)
    for start in range(0, len(reports), _BATCH):
        result_writer.record(session, job, origin, reports[start : start + _BATCH], now())


def fail_missing_tests(session: Session, job: Job, ran: Sequence[Brief]) -> bool:
    """Give a file that ran no test's verdict to each test that it had, so none stays green.

    Returns whether there was any such file.
    """
    lost = [each for each in ran if each.verdict in _LOSES_TESTS and SEPARATOR not in each.variant]
    if not lost:
        return False
    with_tests = {(each.place, file_of(each.variant)) for each in ran if SEPARATOR in each.variant}
    ids = [each.id for each in lost if (each.place, each.variant) not in with_tests]
    cells_of = suites.cells_by_file(session, job)
    for broken in results.rows_to_review(session, ids):
        if cell_ids := cells_of.get((broken.cell.key.place, broken.cell.variant)):
            earlier = suites.earlier_results_in(session, job, cell_ids)
            [case] = cases.ids(session, broken)
            reports = [_like(broken, case, old.cell) for old in earlier if old.reason != REMOVED]
            result_writer.record(session, job, Origin.of_result(broken), reports, broken.ran_at)
    return bool(ids)


def _like(broken: Result, case: str, test: Cell) -> CellReport:
    return CellReport(
        **vars(Naming(test.op, test.dtype, test.mode, test.check)),
        variant=test.variant,
        case_ids=[case],
        not_passed={case: broken.verdict},
        reason=broken.reason,
        failures=[
            Failure(**dict(group.summary), output=group.output, script=group.script)
            for group in broken.failures
        ],
    )
