"""The results of a project's own tests. A test's id, `file::name`, is its cell's variant."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import JSON, exists, func, select, type_coerce
from sqlalchemy.orm import Session

from opfarm_models.messages.patterns import Source
from opfarm_models.queries import projects
from opfarm_models.queries.results import among, whole_results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, Latest, Place, Result
from opfarm_ops.vocabulary import Verdict

SEPARATOR = "::"


def file_of(test_id: str) -> str:
    return test_id.partition(SEPARATOR)[0]


def cells_of_tests(
    session: Session, project: str, source: Source, place: Place, test_ids: Collection[str]
) -> Sequence[tuple[Cell, bool]]:
    """Each with whether it has ever passed. Those that ran last come last."""
    own = Result.cell_id == Cell.id
    has_passed = exists().where(own, Result.verdict == Verdict.PASS)
    last_run = select(func.max(Result.ran_at)).where(own).scalar_subquery()
    query = select(Cell, has_passed).filter_by(project=project, source=source, **place._asdict())
    query = query.where(Cell.variant.in_(test_ids)).order_by(last_run.nulls_first(), Cell.id)
    return session.execute(query).all()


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


def cells_by_file(session: Session, job: Job) -> dict[tuple[Place, str], list[int]]:
    """The ids of the cells that the tests of each file have ever had in the job's project."""
    query = select(Cell.id, Cell.variant, Cell.device_model, Cell.runtime, Cell.environment)
    found = defaultdict(list)
    for cell_id, test, *place in session.execute(
        query.filter_by(project=job.project, source=job.source)
    ):
        if SEPARATOR in test:
            found[Place(*place), file_of(test)].append(cell_id)
    return found


def results_in(session: Session, job_id: int | None, cells: Collection[int]) -> list[Result]:
    """Sorted here, so that the job's other results are not read."""
    query = whole_results().where(Result.job_id == job_id, among(Result.cell_id, cells))
    return sorted(session.scalars(query), key=lambda result: result.id)


def earlier_results_in(session: Session, job: Job, cells: Collection[int]) -> list[Result]:
    """In the job's baseline or, with none, when any of them last ran on the job's branch."""
    if isinstance(job.spec.baseline, int):
        return results_in(session, job.spec.baseline, cells)
    branches = projects.branches(session, job.project, job.spec.baseline or job.branch)
    last = select(func.max(Result.job_id)).join(Job).where(among(Result.cell_id, cells))
    last = last.where(type_coerce(Job.spec, JSON)["suite"].as_string() == job.spec.suite)
    last = last.where(Result.branch.in_(branches), Result.job_id != job.id)
    if job.spec.baseline:
        last = last.where(Result.id <= job.baseline_until)
    return results_in(session, session.scalar(last), cells)
