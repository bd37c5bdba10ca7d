"""A branch's failures as they stand today.

A failure is new if the job that last ran it found it new against its baseline. It is known if a
known failure that is in force covers all of it, even one that was added after that job.
"""

from collections.abc import Sequence

from opfarm_api.gate import known_failures
from opfarm_api.gate.excuses import Excuse, excuse
from opfarm_models.database import Session
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT, Change
from opfarm_models.messages.results import ResultView
from opfarm_models.queries import cases, matrix, projects, results
from opfarm_models.queries.latest import LASTING
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Result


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


def as_of_today(views: Sequence[ResultView], cells: Sequence[FailingCell]) -> list[ResultView]:
    """The views of a branch's results, with the `novelty` that `failing` gave their cells."""
    known = {cell.result: cell.known_failure for cell in cells}

    def today(view: ResultView) -> ResultView:
        entry = known.get(view.id)
        blocking = view.blocking and not entry
        return view.model_copy(update={"known_failure": entry, "blocking": blocking})

    return list(map(today, views))


def _known_today(session: Session, project: str, cells: Sequence[FailingCell]) -> dict[int, int]:
    """The entry that covers each result, for those that one covers."""
    entries = projects.known_failures_in_force(session, project)
    in_force, index = {entry.id for entry in entries}, known_failures.indexed(entries)
    known: dict[int, int] = {}
    undecided: list[tuple[FailingCell, list[KnownFailure]]] = []
    for cell in cells:
        if cell.known_failure and cell.known_failure in in_force and not cell.sources:
            known[cell.result] = cell.known_failure
        elif matching := index.matching(cell):
            undecided.append((cell, matching))
    return known | _decide(session, project, undecided) if undecided else known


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
    enough = Excuse.FULL if result.change is Change.NEW else Excuse.UNLESS_NEW
    return [
        next((each for each in entries if excuse(each, result.cell, case, symptom) >= enough), None)
        for case, symptom in cases.symptoms(session, result).items()
        if symptom.verdict in LASTING
    ]
