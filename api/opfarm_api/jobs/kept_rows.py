"""Rows that were read from a branch's results. A job changes few ops, so the rest are kept."""

from collections.abc import Callable, Mapping
from typing import Generic, Protocol, TypeVar

from opfarm_models.database import Session
from opfarm_models.queries import branch_stamps
from opfarm_models.queries.branch_results import Scope
from opfarm_models.queries.branch_stamps import Stamp
from opfarm_models.queries.matrix import Ops

# A statement may have only so many parameters.
_MOST_NAMED = 1000


class _HasOp(Protocol):
    @property
    def op(self) -> str: ...


_Row = TypeVar("_Row", bound=_HasOp)


class KeptRows(Generic[_Row]):
    """Its owner must hold a lock."""

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self._stamps: Mapping[Scope, Stamp] = {}

    def update(
        self,
        session: Session,
        stamps: Mapping[Scope, Stamp],
        read: Callable[[Ops], list[_Row]],
        then: Callable[[list[_Row]], None] = lambda fresh: None,
    ) -> None:
        """If ops have changed, `read` them, and `then` add up what rests on the rows.

        The stamps must be of this session. If either step fails, the next reader starts anew.
        """
        ops = self._changed_ops(session, stamps)
        if ops is None or ops:
            # Until both steps are done, the rows are those of no stamp.
            self._stamps = {}
            kept = [] if ops is None else [row for row in self.rows if row.op not in ops]
            fresh = read(ops)
            self.rows = kept + fresh
            then(fresh)
        self._stamps = stamps

    def _changed_ops(self, session: Session, stamps: Mapping[Scope, Stamp]) -> set[str] | None:
        """None if all must be read."""
        if stamps.keys() != self._stamps.keys():
            return None
        ops: set[str] = set()
        for scope, stamp in stamps.items():
            changed = branch_stamps.changed_ops(session, scope, self._stamps[scope], stamp)
            if changed is None:
                return None
            ops |= changed
        return ops if len(ops) <= _MOST_NAMED else None
