"""The matrix of a branch. Each replica keeps the latest few in memory, as it does overviews."""

import threading
from functools import lru_cache
from typing import NamedTuple

from opfarm_api.core.farm import Farm
from opfarm_api.gate import standing
from opfarm_api.jobs import branch_overviews
from opfarm_models.database import Session
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import branch_results, matrix, tiles
from opfarm_models.queries.branch_results import Scope, Stamp
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tiles import Table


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
        self._stamps: dict[Scope, Stamp] | None = None
        self._as_judged: list[FailingCell] = []
        self._last: BranchTable | None = None

    def failing(self, farm: Farm, session: Session, places: tiles.Places) -> list[FailingCell]:
        wanted = self._wanted
        scopes = branch_results.scopes(places, wanted)
        stamps = {scope: branch_overviews.of(farm, scope).stamp(session) for scope in scopes}
        with self._lock:
            if stamps != self._stamps:
                self._as_judged = matrix.failing(session, wanted)
                self._stamps, self._last = stamps, None
            # Known failures come, go and expire while the results stay as they are.
            return standing.with_known_today(session, wanted, self._as_judged)

    def table(self, farm: Farm, session: Session, places: tiles.Places) -> BranchTable:
        wanted = self._wanted
        with self._lock:
            failing = self.failing(farm, session, places)
            if not self._last or failing != self._last.failing:
                table = tiles.of_branch(session, wanted, places, failing, by_mode=self._by_mode)
                self._last = BranchTable(table, failing)
            return self._last


@lru_cache(maxsize=branch_overviews.MOST_KEPT)
def _kept(farm: Farm, filter_json: str, by_mode: bool) -> _Kept:
    return _Kept(ViewFilter.model_validate_json(filter_json), by_mode)
