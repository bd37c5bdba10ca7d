"""Recording a file's tests. The file has a cell of its own only where no test is to blame."""

from collections.abc import Iterator, Sequence

from sqlalchemy import JSON, ColumnElement, func, select, type_coerce
from sqlalchemy.orm import Session

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.jobs.suites import cells
from opfarm_api.jobs.suites.classification import Namer, Naming
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import CellReport, Failure
from opfarm_models.messages.suites import TestReport
from opfarm_models.messages.workers import FileWork
from opfarm_models.queries import projects, result_writer
from opfarm_models.queries.result_writer import Origin
from opfarm_models.queries.results import whole_results
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, Latest, Result
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

_BATCH = 1000


def record(
    session: Session, job: Job, origin: Origin, work: FileWork, tests: Sequence[TestReport]
) -> None:
    if not tests or len({test.name for test in tests}) < len(tests):
        raise InvalidRequestError("report each test once, or else the file", "tests")
    namer = Namer(load_catalog(), projects.settings_of(session, job.project).naming)

    def report(test: TestReport) -> CellReport:
        properties = test.properties or _recalled(session, job, work, test)
        naming = namer.name(work.file, test.name, properties, work.suite.mode)
        return cells.report_of(work.file, test, naming)

    reports = [report(test) for test in tests]
    if all(test.name for test in tests):
        ran = any(test.verdict is not Verdict.UNSUPPORTED for test in tests)
        mended = report(TestReport(name="", verdict=Verdict.PASS if ran else Verdict.UNSUPPORTED))
        reports += [mended] if _stands_otherwise(session, job, origin, mended) else []
    for start in range(0, len(reports), _BATCH):
        result_writer.record(session, job, origin, reports[start : start + _BATCH], now())


def _recalled(session: Session, job: Job, work: FileWork, test: TestReport) -> dict[str, str]:
    """A test's properties die with its process, so it stays where it last passed."""
    if not test.name or test.verdict not in (Verdict.CRASH, Verdict.TIMEOUT):
        return {}
    query = (
        select(Cell.op, Cell.dtype, Cell.check)
        .filter_by(
            project=job.project, source=job.source, variant=cells.id_of(work.file, test.name)
        )
        .join(Result)
        .where(Result.verdict == Verdict.PASS)
    )
    row = session.execute(query.order_by(Result.id.desc()).limit(1)).first()
    return row._asdict() if row else {}


def _stands_otherwise(session: Session, job: Job, origin: Origin, report: CellReport) -> bool:
    """Whether some branch's matrix would go on showing a fault that the file has got over."""
    query = (
        select(Cell.id)
        .filter_by(project=job.project, **origin.key(job.source, report)._asdict())
        .join(Latest, Latest.cell_id == Cell.id)
        .join(Result, Result.id == Latest.result_id)
        .where(Result.verdict != report.verdict)
    )
    return session.scalar(query.limit(1)) is not None


def charge_lost_tests(session: Session, job: Job) -> None:
    """Give a file that ran no test's verdict to each test that it had, so none stays green."""
    for broken in _not_passed(session, job):
        is_file = cells.SEPARATOR not in broken.cell.variant
        lost = is_file and broken.verdict in (*KERNEL_FAULTS, Verdict.UNSUPPORTED)
        if lost and not _tests(session, broken.cell, Result.job_id == job.id):
            reports = [_like(broken, old.cell) for old in _earlier(session, job, broken.cell)]
            result_writer.record(session, job, _origin(broken), reports, broken.ran_at)


def stand_ins(session: Session, job: Job) -> Iterator[tuple[CellKey, Result]]:
    """What to compare a failure with, where the baseline lacks its cell.

    A sound file has no result, so one of its passing tests serves. A test that died before it gave
    its properties is in another cell than when it passed, so its id must do.
    """
    earlier: dict[tuple[str, ...], list[Result]] = {}
    for result in _not_passed(session, job):
        cell, file = result.cell, cells.file_of(result.cell.variant)
        place = (file, cell.device_model, cell.environment)
        if place not in earlier:
            earlier[place] = _earlier(session, job, cell)
        for old in earlier[place]:
            if old.cell.variant == cell.variant or (
                file == cell.variant and old.verdict is Verdict.PASS
            ):
                yield cell.key, old
                break


def _not_passed(session: Session, job: Job) -> Sequence[Result]:
    if job.source is not Source.SUITE:
        return []
    query = whole_results().where(Result.job_id == job.id, Result.verdict != Verdict.PASS)
    return session.scalars(query.order_by(Result.id)).all()


def _earlier(session: Session, job: Job, file: Cell) -> list[Result]:
    """The file's tests in the baseline or, with none, when it last ran on the job's branch."""
    if isinstance(job.spec.baseline, int):
        return _tests(session, file, Result.job_id == job.spec.baseline)
    branches = projects.branches(session, job.project, job.spec.baseline or job.branch)
    last = select(func.max(Result.job_id)).join(Cell).join(Job).where(*_in_file(file))
    last = last.where(type_coerce(Job.spec, JSON)["suite"].as_string() == job.spec.suite)
    last = last.where(Result.branch.in_(branches), Result.job_id != job.id)
    if job.spec.baseline:
        last = last.where(Result.id <= job.baseline_until)
    return _tests(session, file, Result.job_id == session.scalar(last))


def _tests(session: Session, file: Cell, which: ColumnElement[bool]) -> list[Result]:
    return list(session.scalars(whole_results().where(which, *_in_file(file)).order_by(Result.id)))


def _in_file(file: Cell) -> list[ColumnElement[bool]]:
    prefix = cells.file_of(file.variant) + cells.SEPARATOR
    shared = ("project", "source", "runtime", "device_model", "environment")
    same_place = [getattr(Cell, name) == getattr(file, name) for name in shared]
    return [*same_place, func.substr(Cell.variant, 1, len(prefix)) == prefix]


def _like(broken: Result, test: Cell) -> CellReport:
    return CellReport(
        **vars(Naming(test.op, test.dtype, test.mode, test.check)),
        variant=test.variant,
        case_ids=[cells.CASE],
        not_passed={cells.CASE: broken.verdict},
        reason=broken.reason,
        failures=[
            Failure(**dict(group.summary), output=group.output, script=group.script)
            for group in broken.failures
        ],
    )


def _origin(result: Result) -> Origin:
    cell, setup = result.cell, result.setup
    place = (cell.runtime, cell.environment, cell.device_kind, cell.device_model)
    return Origin(*place, setup.device_id, setup.chip, setup.host, setup.versions, setup.flags)
