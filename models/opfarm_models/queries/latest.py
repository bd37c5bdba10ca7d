"""How each cell stands on its branch. What is known of a case stands until it runs again."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from sqlalchemy import (
    ColumnElement,
    Executable,
    bindparam,
    exists,
    literal_column,
    or_,
    select,
    tuple_,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, aliased

from opfarm_models.database import upsert
from opfarm_models.messages.flags import meaning
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.reports import QUIET, REMOVED
from opfarm_models.queries import cases
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import MISSES_KERNEL, Cell, Latest, Result
from opfarm_ops.vocabulary import WRONG, Verdict

# A later run of other cases does not clear these.
LASTING = WRONG | {Verdict.FALLBACK}
_MOST_SOURCES = 20


def misses_kernel(row: type[Latest] = Latest) -> ColumnElement[bool]:
    """A cell that was removed is left out: it never runs again, so nothing would clear it."""
    # Not `IN`: PostgreSQL takes the partial index for a large one, and plans that badly.
    own = aliased(Result)
    conditions = (own.id == row.result_id, MISSES_KERNEL, own.reason != REMOVED)
    return exists().where(*conditions).correlate_except(own)


def is_failing(row: type[Latest] = Latest) -> ColumnElement[bool]:
    return row.verdict.in_(sorted(LASTING)) | misses_kernel(row)


def add(session: Session, result_ids: Sequence[int]) -> None:
    """Take in new results of one job, which is on a branch. Most need only one statement."""
    statement = _put_in_place(session.get_bind().dialect.name)
    placed = session.connection().scalars(statement, {"ids": result_ids})
    if others := set(result_ids).difference(placed):
        update(session, session.scalars(select(Result).where(Result.id.in_(others))).all())


@cache
def _put_in_place(dialect: str) -> Executable:
    """For the first result of a cell, and for a quiet one that follows a quiet one."""
    columns = select(
        Result.branch, Result.cell_id, Result.id, Result.verdict, Result.passed, Result.ran_at
    )
    # In one order, so that no two transactions deadlock.
    rows = columns.where(Result.id.in_(bindparam("ids"))).order_by(Result.cell_id)
    names = ["branch", "cell_id", "result_id", "verdict", "passed", "ran_at"]
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(Latest).from_select(names, rows)
    old, new = aliased(Result), aliased(Result)
    is_replaced = exists().where(
        old.id == literal_column("latest_results.result_id"),
        new.id == literal_column("excluded.result_id"),
        *(or_(*(each.verdict == verdict for verdict in sorted(QUIET))) for each in (old, new)),
        tuple_(old.commit_at, old.ran_at, old.id) < tuple_(new.commit_at, new.ran_at, new.id),
    )
    statement: Executable = insert.on_conflict_do_update(
        index_elements=names[:2],
        set_={name: insert.excluded[name] for name in names[2:]},
        where=Latest.sources.is_(None) & is_replaced,
    ).returning(Latest.result_id)
    return statement


def update(session: Session, results: Sequence[Result]) -> None:
    """Take in results of one job, which are new or have been revised."""
    if not results or (branch := results[0].branch) is None:
        return
    # In one order, so that no two transactions deadlock.
    by_cell = {result.cell_id: result for result in sorted(results, key=lambda r: r.cell_id)}
    first = [
        {
            "branch": branch,
            "cell_id": cell,
            "result_id": r.id,
            "verdict": r.verdict,
            "ran_at": r.ran_at,
        }
        for cell, r in by_cell.items()
    ]
    session.execute(upsert(session, Latest).on_conflict_do_nothing(), first)
    query = select(Latest).where(Latest.branch == branch, Latest.cell_id.in_(by_cell))
    rows = session.scalars(
        query.order_by(Latest.cell_id).with_for_update().execution_options(populate_existing=True)
    ).all()
    ids = {each for row in rows for each in row.sources or [row.result_id]}
    earlier = {r.id: r for r in session.scalars(select(Result).where(Result.id.in_(ids)))}
    for row in rows:
        sources = [earlier[each] for each in row.sources or [row.result_id]]
        _take_in(session, row, by_cell[row.cell_id], sources)


def _take_in(session: Session, row: Latest, result: Result, sources: list[Result]) -> None:
    others = [source for source in sources if source is not result]
    if any(other.order > result.order for other in others):
        others += _newer_than(session, result)
    elif not result.has_errors and all(_is_replaced(session, old, result) for old in others):
        row.verdict, row.result_id, row.sources = result.verdict, result.id, None
        row.passed, row.ran_at = result.passed, result.ran_at
        return
    ordered = sorted({result, *others}, key=lambda each: each.order, reverse=True)
    standing = _standing(session, _not_covered(session, ordered))
    row.verdict = Verdict.of_cell(verdict for verdicts in standing.values() for verdict in verdicts)
    shown = next((each for each in standing if row.verdict in standing[each]), ordered[0])
    row.result_id, row.sources = shown.id, [each.id for each in standing] or None
    row.passed, row.ran_at = shown.passed, next(iter(standing), shown).ran_at


def _is_replaced(session: Session, older: Result, newer: Result) -> bool:
    if LASTING.isdisjoint(older.counts):
        return True
    return older.case_list == newer.case_list and flags_of(session, older) == flags_of(
        session, newer
    )


def flags_of(session: Session, result: Result) -> Hashable:
    """With other flags, a case is another case."""
    flags = session.get_one(Job, result.job_id).spec.flags
    return meaning(flags, session.get_one(Cell, result.cell_id).runtime) if flags else frozenset()


def _newer_than(session: Session, result: Result) -> Sequence[Result]:
    """For a late result, whose failures any of these may have cleared."""
    query = select(Result).filter_by(cell_id=result.cell_id, branch=result.branch)
    is_newer = tuple_(Result.commit_at, Result.ran_at, Result.id) > result.order
    return session.scalars(query.where(is_newer)).all()


def _not_covered(session: Session, newest_first: list[Result]) -> list[Result]:
    """A job that asked for all of an older one's cases ran all that still exist."""
    kept: list[Result] = []
    whole: dict[Hashable, list[JobSpec]] = defaultdict(list)
    for result in newest_first:
        spec = session.get_one(Job, result.job_id).spec
        alike = whole[spec.seed, flags_of(session, result)]
        if not any(newer.includes_cases_of(spec) for newer in alike):
            kept.append(result)
            alike += [] if result.has_errors else [spec]
    return kept


def _standing(session: Session, newest_first: list[Result]) -> dict[Result, set[Verdict]]:
    """The results that the cell's verdict rests on, each with the verdicts that it still gives."""
    verdicts = {result: _verdicts(session, result) for result in newest_first}
    speaker: dict[Hashable, Result] = {}
    for result in reversed(newest_first):
        for case, verdict in verdicts[result].items():
            if verdict is not Verdict.ERROR or case not in speaker:
                speaker[case] = result
    doubtful = {
        case
        for by_case in verdicts.values()
        for case, verdict in by_case.items()
        if verdict in LASTING or verdict is Verdict.ERROR
    }
    standing: dict[Result, set[Verdict]] = {}
    for result in newest_first:
        own = {case: each for case, each in verdicts[result].items() if speaker[case] is result}
        if own and (not standing or not doubtful.isdisjoint(own)):
            standing[result] = set(own.values())
    return _bounded(standing)


def _verdicts(session: Session, result: Result) -> dict[Hashable, Verdict]:
    flags = flags_of(session, result)
    return {(case, flags): each for case, each in cases.verdicts(session, result).items()}


def _bounded(standing: dict[Result, set[Verdict]]) -> dict[Result, set[Verdict]]:
    """An older result that only cleared failures is needed while a yet older one has some."""
    kept = list(standing.items())[:_MOST_SOURCES]
    while len(kept) > 1 and LASTING.isdisjoint(kept[-1][1]) and not kept[-2][0].has_errors:
        kept.pop()
    return dict(kept)
