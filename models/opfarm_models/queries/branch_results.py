"""The results that a branch's cells rest on now, whichever jobs ran them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, false, or_
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import QUIET
from opfarm_models.messages.results import ResultView
from opfarm_models.queries import cases, latest, matrix, results
from opfarm_models.queries.matrix import Ops
from opfarm_models.tables.results import Cell, Latest, Place, Result
from opfarm_ops.vocabulary import WRONG, Verdict

_AXES = ("runtime", "environment", "source")


class Scope(NamedTuple):
    project: str
    # None is the main line.
    branch: str | None
    source: Source
    place: Place

    @property
    def filter(self) -> ViewFilter:
        """But for the device, which a filter would match by its kind too."""
        _, runtime, environment = self.place
        where = {"runtime": runtime, "environment": environment, "source": self.source}
        return ViewFilter(project=self.project, branch=self.branch, **where)

    @property
    def is_on_device(self) -> ColumnElement[bool]:
        return Cell.device_model == self.place.device_model


class TroubledCell(NamedTuple):
    verdict: Verdict
    result_id: int
    # Newest first.
    sources: tuple[int, ...]


def scopes(places: Sequence[dict[str, str]], wanted: ViewFilter) -> list[Scope]:
    """Those of the project's `matrix.places` that may hold wanted cells."""
    on_devices = [p for p in places if any(matrix.is_on(p, name) for name in wanted.devices)]
    # A name that is no kind or model may be one device's id.
    is_named = all(any(matrix.is_on(p, name) for p in places) for name in wanted.devices)
    found = {
        (Source(place["source"]), Place(*(place[name] for name in Place._fields)))
        for place in (on_devices if wanted.devices and is_named else places)
        if all(getattr(wanted, axis) in (None, place[axis]) for axis in _AXES)
    }
    project = wanted.project or DEFAULT_PROJECT
    return [Scope(project, wanted.branch, source, place) for source, place in sorted(found)]


def picked(session: Session, *some: Scope, ops: Ops = None) -> ColumnElement[bool]:
    """For each cell, the result that gives it its verdict."""
    ids = (
        latest_cells(session, scope, Latest.result_id, ops=ops).correlate(None) for scope in some
    )
    return or_(false(), *map(Result.id.in_, ids))


def troubled_cells(session: Session, scope: Scope, ops: Ops) -> list[TroubledCell]:
    query = latest_cells(session, scope, Latest.verdict, Latest.result_id, Latest.sources, ops=ops)
    query = query.where(Latest.verdict.not_in(sorted(QUIET)) | latest.misses_kernel())
    return [
        TroubledCell(verdict, result_id, tuple(sources or [result_id]))
        for verdict, result_id, sources in session.execute(query)
    ]


def views(session: Session, cells: Sequence[TroubledCell]) -> dict[TroubledCell, list[ResultView]]:
    """The results that keep each cell from passing, with only the failures that still stand."""
    ids = {each for cell in cells for each in (cell.result_id, *cell.sources)}
    query = results.whole_results().where(results.among(Result.id, ids))
    rows = {result.id: result for result in session.scalars(query)}
    cases.load_lists(session, (rows[i] for cell in cells if cell.sources[1:] for i in cell.sources))

    def of(cell: TroubledCell) -> list[ResultView]:
        if cell.verdict not in WRONG:
            standing = {"verdict": cell.verdict, "failures": []}
            return [results.view(rows[cell.result_id]).model_copy(update=standing)]
        sources = [rows[each] for each in cell.sources]
        found = list(_still_failing(session, sources)) if sources[1:] else []
        # Even a cell whose wrong cases are in no group of failures must show.
        return found or [results.view(rows[cell.result_id])]

    return {cell: of(cell) for cell in cells}


def _still_failing(session: Session, newest_first: Sequence[Result]) -> Iterator[ResultView]:
    """A failure stands for those of its cases that no newer result has judged."""
    judged: set[Hashable] = set()
    for result in newest_first:
        view, flags = results.view(result), latest.flags_of(session, result)
        verdicts = cases.verdicts(session, result)
        failures = []
        for failure in view.failures:
            # A case that was shrunk is in no result's list, and stands with the rest of its group.
            listed = [case for case in failure.case_ids if case in verdicts]
            gone = {case for case in listed if (case, flags) in judged}
            if not gone or len(gone) < len(listed):
                left = [case for case in failure.case_ids if case not in gone]
                failures.append(failure.model_copy(update={"case_ids": left}))
        if failures:
            yield view.model_copy(update={"failures": failures})
        judged |= {(case, flags) for case, each in verdicts.items() if each is not Verdict.ERROR}


def latest_cells(
    session: Session, scope: Scope, *columns: Any, ops: Ops = None
) -> Select[*tuple[Any, ...]]:
    query, _ = matrix.cells_of(session, scope.filter)
    return query.add_columns(*columns).where(scope.is_on_device, matrix.has_op_in(ops))
