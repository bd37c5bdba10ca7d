"""The matrix of a branch. Each replica keeps the latest few in memory, as it does overviews."""

import threading
from functools import lru_cache, partial
from typing import NamedTuple

from opfarm_api.core.farm import Farm
from opfarm_api.gate import standing
from opfarm_api.jobs import branch_overviews
from opfarm_api.jobs.kept_rows import KeptRows
from opfarm_models.database import Session
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import branch_results, matrix, tiles
from opfarm_models.queries.branch_results import Scope
from opfarm_models.queries.branch_stamps import Stamp
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tiles import Sum, Table, table


class BranchTable(NamedTuple):
    table: Table
    # As `standing.failing` gives them.
    failing: list[FailingCell]


def of(
    farm: Farm, session: Session, wanted: ViewFilter, places: tiles.Places, *, by_mode: bool
) -> BranchTable:
    """`places` are all of the project's."""
    return _kept(farm, wanted.model_dump_json(), by_mode).table(farm, session, places)


def failing_cells(
    farm: Farm, session: Session, wanted: ViewFilter, places: tiles.Places
) -> list[FailingCell]:
    """Those of `of`, without adding up the table."""
    return _kept(farm, wanted.model_dump_json(), False).failing(farm, session, places)


class _Kept:
    def __init__(self, wanted: ViewFilter, by_mode: bool) -> None:
        self._wanted = wanted
        self._by_mode = by_mode
        self._lock = threading.RLock()
        self._as_judged = KeptRows[FailingCell]()
        self._sums = KeptRows[Sum]()
        self._last: BranchTable | None = None

    def failing(self, farm: Farm, session: Session, places: tiles.Places) -> list[FailingCell]:
        wanted, stamps = self._wanted, self._stamps(farm, session, places)
        with self._lock:
            self._as_judged.update(
                session, stamps, lambda ops: matrix.failing(session, wanted, ops=ops)
            )
            # Known failures come, go and expire while the results stay as they are.
            return standing.with_known_today(session, wanted, self._as_judged.rows)

    def table(self, farm: Farm, session: Session, places: tiles.Places) -> BranchTable:
        by_mode, stamps = self._by_mode, self._stamps(farm, session, places)
        read = partial(tiles.sums_of_branch, session, self._wanted, places, by_mode=by_mode)
        with self._lock:
            failing = self.failing(farm, session, places)
            self._sums.update(session, stamps, read, self._forget_table)
            if not self._last or failing != self._last.failing:
                marks = tiles.marks(failing, by_mode=by_mode)
                self._last = BranchTable(table(self._sums.rows, marks), failing)
            return self._last

    def _forget_table(self, _: object) -> None:
        self._last = None

    def _stamps(self, farm: Farm, session: Session, places: tiles.Places) -> dict[Scope, Stamp]:
        scopes = branch_results.scopes(places, self._wanted)
        return {scope: branch_overviews.of(farm, scope).stamp(session) for scope in scopes}


@lru_cache(maxsize=branch_overviews.MOST_KEPT)
def _kept(farm: Farm, filter_json: str, by_mode: bool) -> _Kept:
    return _Kept(ViewFilter.model_validate_json(filter_json), by_mode)
