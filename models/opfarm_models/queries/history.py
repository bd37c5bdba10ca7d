"""Results over time."""

from datetime import timedelta

from sqlalchemy import ColumnElement, Tuple, func, select, tuple_
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import HistoryFilter, Paging, ProjectFilter
from opfarm_models.messages.results import FlakyCell, RegressionRange, ResultView
from opfarm_models.queries import paging, projects, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

FLAKY_WINDOW = timedelta(days=30)
_NEWEST_FIRST = (Result.ran_at.desc(), Result.id.desc())


def _place() -> Tuple:
    return tuple_(Result.ran_at, Result.id)


def page(session: Session, wanted: HistoryFilter) -> paging.Slice[ResultView]:
    of_branch = [Result.branch == wanted.branch] if wanted.branch else []
    return _page(session, wanted, *results.conditions(session, wanted), *of_branch)


def on_branch(
    session: Session, cell: Cell, branch: str | None, wanted: Paging
) -> paging.Slice[ResultView]:
    """With no branch, the project's main line."""
    branches = projects.branches(session, cell.project, branch)
    return _page(session, wanted, Result.cell_id == cell.id, Result.branch.in_(branches))


def off_branch(
    session: Session, cell: Cell, branch: str | None, wanted: Paging
) -> paging.Slice[ResultView]:
    """Those of other branches, and those that join none, such as a pull request's."""
    branches = projects.branches(session, cell.project, branch)
    is_off = Result.branch.is_(None) | Result.branch.not_in(branches)
    return _page(session, wanted, Result.cell_id == cell.id, is_off)


def _page(
    session: Session, wanted: Paging, *conditions: ColumnElement[bool]
) -> paging.Slice[ResultView]:
    # Sorting only what an index holds spares reading each result of the matching cells.
    query = select(Result.id, Result.ran_at).join(Cell).where(*conditions)
    if wanted.cursor:
        query = query.where(_place() < paging.cursor_time_and_id(wanted))
    rows = session.execute(query.order_by(*_NEWEST_FIRST).limit(wanted.limit + 1)).all()
    found = paging.cut(rows, wanted.limit, lambda row: paging.time_cursor(row.ran_at, row.id))
    views = results.views_by_id(session, [row.id for row in found.items])
    # Retention may have taken one since.
    return paging.Slice([views[row.id] for row in found.items if row.id in views], found.cursor)


def has_op(session: Session, op: str) -> bool:
    return session.scalar(select(Cell.id).where(Cell.op == op).limit(1)) is not None


def regression_range(session: Session, cell_id: int, branch: str | None) -> RegressionRange:
    cell = existing(session, Cell, cell_id)
    of_branch = results.whole_results().where(
        Result.cell_id == cell_id,
        Result.branch.in_(projects.branches(session, cell.project, branch)),
    )

    def first(*where: ColumnElement[bool], newest: bool) -> ResultView | None:
        order = _NEWEST_FIRST if newest else (Result.ran_at, Result.id)
        row = session.scalar(of_branch.where(*where).order_by(*order).limit(1))
        return results.view(row) if row else None

    good = first(Result.verdict == Verdict.PASS, newest=True)
    if good:
        since = [_place() > (good.ran_at, good.id), Result.verdict != Verdict.ERROR]
        bad = first(*since, newest=False)
    else:
        bad = first(Result.verdict.in_([*KERNEL_FAULTS, Verdict.FALLBACK]), newest=False)
    return RegressionRange(
        latest=first(newest=True),
        last_good=good if bad else None,
        first_bad=bad,
        changed=_changes(session, good, bad) if good and bad else {},
    )


def _changes(
    session: Session, good: ResultView, bad: ResultView
) -> dict[str, tuple[str | None, str | None]]:
    def facts(result: ResultView) -> dict[str, str | None]:
        build = session.get_one(Build, result.build).label if result.build else None
        where = {"commit": result.commit, "build": build, "device": result.device.id}
        spec = session.get_one(Job, result.job).spec
        cases = {"level": spec.level.value, "seed": str(spec.seed)}
        return {**where, **cases, **result.versions, **result.flags}

    before, after = facts(good), facts(bad)
    pairs = {name: (before.get(name), after.get(name)) for name in before | after}
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def flaky_cells(session: Session, wanted: ProjectFilter) -> paging.Slice[FlakyCell]:
    """The cells that were flaky within `FLAKY_WINDOW`, most often flaky first."""
    recent = Result.ran_at > now() - FLAKY_WINDOW
    query = (
        select(Result.cell_id, func.count(), func.max(Result.id))
        .where(recent, Result.verdict == Verdict.FLAKY)
        .group_by(Result.cell_id)
        .order_by(func.count().desc(), Result.cell_id)
    )
    if wanted.project:
        query = query.join(Cell).where(Cell.project == wanted.project)
    found = paging.by_position(session.execute(query).all(), wanted)
    latest = results.views_by_id(session, [result_id for *_, result_id in found.items])
    counted = select(Result.cell_id, func.count()).where(recent).group_by(Result.cell_id)
    cells = [cell_id for cell_id, *_ in found.items]
    runs = dict(session.execute(counted.where(Result.cell_id.in_(cells))).all())
    items = [
        FlakyCell(latest=latest[result_id], flaky=n, runs=runs[cell], rate=n / runs[cell])
        for cell, n, result_id in found.items
    ]
    return paging.Slice(items, found.cursor)
