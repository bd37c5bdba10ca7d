"""The results of a project's own tests. A test's id, `file::name`, is its cell's variant."""

from collections.abc import Collection, Sequence

from sqlalchemy import JSON, ColumnElement, func, select, type_coerce
from sqlalchemy.orm import Session

from opfarm_models.messages.patterns import Source
from opfarm_models.queries import projects
from opfarm_models.queries.results import whole_results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, Latest, Result
from opfarm_ops.vocabulary import Verdict

SEPARATOR = "::"


def file_of(test_id: str) -> str:
    return test_id.partition(SEPARATOR)[0]


def properties_at_last_pass(session: Session, project: str, test_id: str) -> dict[str, str]:
    query = (
        select(Cell.op, Cell.dtype, Cell.check)
        .filter_by(project=project, source=Source.SUITE, variant=test_id)
        .join(Result)
        .where(Result.verdict == Verdict.PASS)
    )
    row = session.execute(query.order_by(Result.id.desc()).limit(1)).first()
    return row._asdict() if row else {}


def latest_differs(session: Session, project: str, cell: CellKey, verdict: Verdict) -> bool:
    """Whether any branch's matrix shows the cell with another verdict."""
    query = (
        select(Cell.id)
        .filter_by(project=project, **cell._asdict())
        .join(Latest, Latest.cell_id == Cell.id)
        .where(Latest.verdict != verdict)
    )
    return session.scalar(query.limit(1)) is not None


def latest_on_main(
    session: Session, project: str, imported: Collection[str]
) -> Sequence[tuple[str, str, str, float]]:
    """Id, op, device kind and seconds of every suite's tests, and of these imported ones."""
    is_imported = (Cell.source == Source.IMPORT) & Cell.variant.in_(imported)
    query = (
        select(Cell.variant, Cell.op, Cell.device_kind, Result.seconds)
        .join(Latest, Latest.cell_id == Cell.id)
        .join(Result, Result.id == Latest.result_id)
        .where(Cell.project == project, (Cell.source == Source.SUITE) | is_imported)
        .where(Latest.branch.in_(projects.branches(session, project, None)))
    )
    return session.execute(query).all()


def tests_of_file(session: Session, job_id: int | None, file: Cell) -> Sequence[Result]:
    query = whole_results().where(Result.job_id == job_id, *_in_file(file))
    return session.scalars(query.order_by(Result.id)).all()


def earlier_tests_of_file(session: Session, job: Job, file: Cell) -> Sequence[Result]:
    """In the job's baseline or, with none, when the file last ran on the job's branch."""
    if isinstance(job.spec.baseline, int):
        return tests_of_file(session, job.spec.baseline, file)
    branches = projects.branches(session, job.project, job.spec.baseline or job.branch)
    last = select(func.max(Result.job_id)).join(Cell).join(Job).where(*_in_file(file))
    last = last.where(type_coerce(Job.spec, JSON)["suite"].as_string() == job.spec.suite)
    last = last.where(Result.branch.in_(branches), Result.job_id != job.id)
    if job.spec.baseline:
        last = last.where(Result.id <= job.baseline_until)
    return tests_of_file(session, session.scalar(last), file)


def _in_file(file: Cell) -> list[ColumnElement[bool]]:
    prefix = file_of(file.variant) + SEPARATOR
    shared = ("project", "source", "runtime", "device_model", "environment")
    same_place = [getattr(Cell, name) == getattr(file, name) for name in shared]
    return [*same_place, func.substr(Cell.variant, 1, len(prefix)) == prefix]
