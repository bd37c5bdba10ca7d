"""What a rerun has left to do: all that its earlier jobs failed, or did not get to."""

from collections.abc import Callable, Hashable

from opfarm_models.database import Session
from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Place


class Scope:
    """`unit_of` gives what is run whole: a cell, or a suite's file. A first job wants all."""

    def __init__(self, session: Session, job: Job, unit_of: Callable[[Cell], Hashable]) -> None:
        self.earlier_cells: list[Cell] = []
        self._earlier: list[tuple[dict[tuple[Place, Hashable], bool], set[Place]]] = []
        earlier = job.rerun_of and session.get(Job, job.rerun_of)
        while earlier:
            wanted: dict[tuple[Place, Hashable], bool] = {}
            for cell, is_wanted in jobs.cells_to_rerun(session, earlier):
                unit = (cell.key.place, unit_of(cell))
                wanted[unit] = is_wanted or wanted.get(unit, False)
                self.earlier_cells.append(cell)
            done = {place for place, _ in wanted} if earlier.is_complete else set()
            self._earlier.append((wanted, done))
            earlier = earlier.rerun_of and session.get(Job, earlier.rerun_of)

    def wants(self, place: Place, unit: Hashable) -> bool:
        for wanted, done in self._earlier:
            if (place, unit) in wanted or place in done:
                return wanted.get((place, unit), False)
        return True
