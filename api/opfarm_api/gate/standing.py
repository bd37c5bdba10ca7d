"""A branch's failures as they stand today.

A failure is new if the job that last ran it found it new against its baseline. It is known if a
known failure that is in force covers all of it, even one that was added after that job.
"""

from collections.abc import Sequence

from opfarm_api.gate import known_failures
from opfarm_api.gate.excuses import excuse
from opfarm_models.database import Session
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.results import ResultView
from opfarm_models.queries import branch_results, cases, matrix, projects, results
from opfarm_models.queries.branch_results import TroubledCell
from opfarm_models.queries.latest import LASTING
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Result
from opfarm_ops.vocabulary import Verdict


def failing(session: Session, wanted: ViewFilter) -> list[FailingCell]:
    return with_known_today(session, wanted, matrix.failing(session, wanted))


def with_known_today(
    session: Session, wanted: ViewFilter, found: Sequence[FailingCell]
) -> list[FailingCell]:
    """Each with the `known_failure` that covers it today."""
    known = _known_today(session, wanted.project or DEFAULT_PROJECT, found)
    return [
        cell._replace(known_failure=known.get(cell.result))
        if cell.known_failure or cell.result in known
        else cell
        for cell in found
    ]


def as_of_today(
    session: Session, wanted: ViewFilter, latest: Sequence[ResultView]
) -> list[ResultView]:
    """A branch's latest results, each with the older ones whose failures still stand."""
    cells = {cell.result: cell for cell in failing(session, wanted)}
    with_older = [
        TroubledCell(view.verdict, view.id, tuple(cell.sources))
        for view in latest
        if (cell := cells.get(view.id)) and cell.sources
    ]
    found = branch_results.views(session, with_older)
    standing = {cell.result_id: views for cell, views in found.items()}

    def today(view: ResultView, cell: FailingCell | None) -> ResultView:
        entry = cell.known_failure if cell else None
        blocking = view.blocking and not entry
        return view.model_copy(update={"known_failure": entry, "blocking": blocking})

    return [
        today(view, cells.get(shown.id))
        for shown in latest
        for view in standing.get(shown.id, [shown])
    ]


def _known_today(session: Session, project: str, cells: Sequence[FailingCell]) -> dict[int, int]:
    """The entry that covers each result, for those that one covers."""
    index = known_failures.indexed(projects.known_failures_in_force(session, project))
    known: dict[int, int] = {}
    undecided: list[tuple[FailingCell, list[KnownFailure]]] = []
    for cell in cells:
        matching, then = index.matching(cell), cell.known_failure
        if then and any(_still_covers(entry, cell) for entry in matching):
            known[cell.result] = then
        elif matching:
            undecided.append((cell, matching))
    return known | _decide(session, project, undecided) if undecided else known


def _still_covers(entry: KnownFailure, cell: FailingCell) -> bool:
    """Whether the gate's word holds, so that the cell's cases need not be read."""
    is_unchanged = not entry.limited_at or entry.limited_at < cell.ran_at
    return entry.id == cell.known_failure and is_unchanged and not cell.sources


def _decide(
    session: Session, project: str, undecided: Sequence[tuple[FailingCell, list[KnownFailure]]]
) -> dict[int, int]:
    projects.known_failures_in_force(session, project, with_cases=True)  # In one statement.
    ids = [each for cell, _ in undecided for each in cell.sources or [cell.result]]
    rows = {row.id: row for row in results.rows_to_review(session, ids)}
    cases.load_lists(session, rows.values())
    known = {}
    for cell, entries in undecided:
        own = [rows[each] for each in cell.sources or [cell.result]]
        covers = [entry for row in own for entry in _cover_of_each_case(session, row, entries)]
        if covers and None not in covers and (first := covers[0]):
            known[cell.result] = first.id
    return known


def _cover_of_each_case(
    session: Session, result: Result, entries: Sequence[KnownFailure]
) -> list[KnownFailure | None]:
    cell, change = result.cell, result.change
    counted = LASTING | {Verdict.UNSUPPORTED} if result.has_lost_cases else LASTING
    return [
        next((each for each in entries if excuse(each, cell, case, symptom).covers(change)), None)
        for case, symptom in cases.symptoms(session, result).items()
        if symptom.verdict in counted
    ]
