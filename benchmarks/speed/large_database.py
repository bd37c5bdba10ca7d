"""A long history: one day recorded as a server records it, and then copied by SQL."""

import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, func, insert, literal, select, text, update
from sqlalchemy.orm import Session

from opfarm_api.gate.review import Review
from opfarm_api.jobs import phases
from opfarm_models.database import Database
from opfarm_models.messages.jobs import DEFAULT_PROJECT, JobSpec
from opfarm_models.messages.reports import CellReport, Failure, Preview
from opfarm_models.queries import result_writer
from opfarm_models.queries.results import rows_of_job
from opfarm_models.tables.base import Base, now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import FailureGroup, Latest, Result
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of, estimate_cases
from opfarm_ops.vocabulary import CaseClass, CellSpec, Level, Verdict

_MODES = ("eager", "static", "prim", "legacy")
_PULL_REQUESTS_A_DAY = 20
_SHARES = {Verdict.PASS: 70, Verdict.UNSUPPORTED: 27, Verdict.FAIL: 3}
_ORIGIN = result_writer.Origin(
    *("paddle", "default", "cpu", "simulated", "host:cpu0", "host/cpu", "host"),
    versions={"paddle": "3.3.1", "python": "3.11", "numpy": "2.3"},
)


def fill(database: Database, results: int) -> None:
    """Each day has a nightly run of the whole catalog, and pull requests of one op each."""
    database.migrate()
    with database.writing() as session:
        _record_today(session)
    with database.writing() as session:
        _copy_today(session, results)
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))  # as autovacuum would have, over the years


def _record_today(session: Session) -> None:
    ops = list(load_catalog().ops)
    for number, op in enumerate(random.Random(0).sample(ops, _PULL_REQUESTS_A_DAY), start=1):
        _record_job(session, JobSpec(ops=[op], branch=f"topic-{number}", pull_request=number), [op])
    _record_job(session, JobSpec(ops=["*"], branch="main"), ops)


def _record_job(session: Session, spec: JobSpec, ops: Sequence[str]) -> None:
    where = spec.model_dump(include={"branch", "pull_request"})
    job = Job(project=DEFAULT_PROJECT, spec=spec, submitter="benchmark", started_at=now(), **where)
    session.add(job)
    session.flush()
    for op in ops:
        cells = cells_of(load_catalog().ops[op], "paddle", _MODES)
        result_writer.record(session, job, _ORIGIN, list(map(_report, cells)), now())
    review = Review(session, job)
    review.finish([review.assess(each) for each in rows_of_job(session, job.id)], [])
    phases.conclude_by_review(session, job, review)


def _report(cell: CellSpec) -> CellReport:
    """A cell keeps its verdict for good, so the search for its last pass is as long as can be."""
    rng = random.Random(repr(cell))
    [verdict] = rng.choices(list(_SHARES), list(_SHARES.values()))
    count = estimate_cases(cell, Level.STANDARD)
    cases = [f"{cell.op}:{cell.dtype}(x=normal[{n}])" for n in range(count)]
    report = CellReport(**vars(cell), case_ids=cases, kernels=[cell.op], seconds=rng.random())
    if verdict is Verdict.UNSUPPORTED:
        report.not_passed = dict.fromkeys(cases, verdict)
        report.reason = f"no_kernel: no kernel `{cell.op}` for {cell.dtype}"
        return report
    report.worst_error = rng.random()
    if verdict is Verdict.FAIL:
        report.not_passed = dict.fromkeys(cases[-3:], verdict)
        report.failing_classes = [CaseClass.ORDINARY]
        report.failures = [_failure(cell, cases[-3:])]
    return report


def _failure(cell: CellSpec, cases: list[str]) -> Failure:
    preview = [Preview(name="x", dtype=cell.dtype, shape=[3], values="[0.5, -1.25, 2.0]")]
    return Failure(
        verdict=Verdict.FAIL,
        cause="wrong values",
        summary="out[2] is 0, not 2; 1 of 3 wrong",
        case_id=cases[0],
        case_ids=cases,
        confirmed=True,
        call=f"paddle.{cell.op}(x)",
        inputs=preview,
        expected=preview,
        got=preview,
        script="import paddle\n" * 50,
    )


def _copy_today(session: Session, results: int) -> None:
    """Today becomes the oldest day, and its copies follow it up to the present."""
    tables = [Base.metadata.tables[model.__tablename__] for model in (Job, Result, FailureGroup)]
    a_day = {table: session.scalars(select(func.max(table.c.id))).one() for table in tables}
    results_a_day = a_day[Base.metadata.tables[Result.__tablename__]]
    days = round(results / results_a_day)
    # Skips the checks of foreign keys, which would take most of the time.
    session.execute(text("SET LOCAL session_replication_role = replica"))
    # A plan made while a table held one day would go on reading all of it for each new day.
    session.execute(text("SET LOCAL enable_seqscan = off"))
    for table in tables:
        if back := {column: column - literal(timedelta(days - 1)) for column in _moments(table)}:
            session.execute(update(table).values(back))
        # A day at a time, so that rows lie on the disk in the order in which they came.
        for day in range(1, days):
            copies = select(*_days_later(table, day, a_day)).where(table.c.id <= a_day[table])
            session.execute(insert(table).from_select(list(table.c), copies))
        session.execute(select(func.setval(f"{table.name}_id_seq", days * a_day[table])))
    session.execute(text("RESET enable_seqscan"))
    newest = Latest.result_id + (days - 1) * results_a_day
    session.execute(update(Latest).values(result_id=newest))


def _moments(table: Table) -> list[ColumnElement[datetime]]:
    return [column for column in table.c if column.name.endswith("_at")]


def _days_later(
    table: Table, days: int, a_day: dict[Table, int]
) -> Iterator[ColumnElement[object]]:
    for column in table.c:
        numbered = table if column.primary_key else None
        numbered = next((key.column.table for key in column.foreign_keys), numbered)
        if numbered in a_day:
            yield column + days * a_day[numbered]
        elif column.name.endswith("_at"):
            yield column + literal(timedelta(days))
        else:
            yield column
