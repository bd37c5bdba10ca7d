"""What readers want added up from a branch's latest results.

As for a large job, that takes seconds. But a branch never ends, so its overview is not stored.
Each replica keeps it in memory, checks it for each reader, and reads again only what has changed.
"""

import threading
from collections import Counter
from collections.abc import Collection
from functools import lru_cache, partial
from typing import NamedTuple

from opfarm_api.core.farm import Farm
from opfarm_api.gate import kernel_verdicts
from opfarm_api.jobs.kept_rows import KeptRows
from opfarm_models.causes import Cause, grouped
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.outlines import CauseOutline, Origin
from opfarm_models.messages.reports import QUIET
from opfarm_models.messages.results import KernelVerdict, ResultView
from opfarm_models.queries import branch_results, branch_stamps, kernels, origins
from opfarm_models.queries.branch_results import Scope
from opfarm_models.queries.branch_stamps import Stamp
from opfarm_models.queries.matrix import Ops
from opfarm_ops.vocabulary import Verdict

MOST_KEPT = 32

_BULK_OF_FAILURE: dict[str, object] = {"attempts": [], "inputs": [], "expected": [], "got": []}


# A cause's findings, by the ids of their results and failures.
_Members = tuple[tuple[int, int | None], ...]


class BranchCauses(NamedTuple):
    # Not ranked.
    causes: list[CauseOutline]
    # The cells, by verdict.
    counts: dict[Verdict, int]


class BranchOverview:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # Readers who come together wait for one of them to add it up.
        self._lock = threading.Lock()
        self._stamp: Stamp | None = None
        self._views = KeptRows[ResultView]()
        self._causes: dict[_Members, CauseOutline] = {}
        self._evidence = KeptRows[kernel_verdicts.OpEvidence]()
        self._kernels: list[KernelVerdict] = []
        self._origins: dict[int, Origin] = {}

    def stamp(self, session: Session) -> Stamp:
        """It is read once in a session, which may ask for a branch's causes and for its matrix."""
        stamps: dict[Scope, Stamp] = session.info.setdefault("branch_stamps", {})
        if self._scope not in stamps:
            stamps[self._scope] = branch_stamps.stamp(session, self._scope, self._stamp)
        return stamps[self._scope]

    def causes(self, session: Session) -> BranchCauses:
        with self._lock:
            counts = Counter[Verdict]()
            for digests in self._refresh(session).by_op.values():
                for verdict, each in digests.items():
                    counts[verdict] += each.cells
            return BranchCauses(list(self._causes.values()), counts)

    def kernels(self, session: Session) -> list[KernelVerdict]:
        def add_up(_: object) -> None:
            picked = branch_results.picked(session, self._scope)
            self._kernels = kernel_verdicts.of_results(session, picked, self._evidence.rows)

        with self._lock:
            stamps = {self._scope: self._refresh(session)}
            self._evidence.update(session, stamps, partial(self._read_evidence, session), add_up)
            return self._kernels

    def origins(self, session: Session, failure_ids: Collection[int]) -> dict[int, Origin]:
        with self._lock:
            self._origins |= origins.of_failures(session, set(failure_ids) - self._origins.keys())
            return dict(self._origins)

    def _refresh(self, session: Session) -> Stamp:
        stamp = self._stamp = self.stamp(session)
        read = partial(self._read_views, session)
        self._views.update(session, {self._scope: stamp}, read, self._regroup)
        return stamp

    def _read_views(self, session: Session, ops: Ops) -> list[ResultView]:
        cells = branch_results.troubled_cells(session, self._scope, ops)
        found = branch_results.views(session, cells)
        return [_on_a_branch(view) for views in found.values() for view in views]

    def _read_evidence(self, session: Session, ops: Ops) -> list[kernel_verdicts.OpEvidence]:
        views = (view for view in self._views.rows if ops is None or view.op in ops)
        standing = kernels.with_ids(failure.id for view in views for failure in view.failures)
        picked = branch_results.picked(session, self._scope, ops=ops)
        return kernel_verdicts.read_evidence(session, picked, failures=standing)

    def _regroup(self, fresh: list[ResultView]) -> None:
        """A new result changes few causes. The others keep their outlines and origins."""
        read_again = {view.id for view in fresh}
        causes, origins_kept = {}, {}
        for findings in grouped(sorted(self._views.rows, key=lambda view: view.id)):
            members = tuple((f.result.id, f.failure.id if f.failure else None) for f in findings)
            kept = self._causes.get(members)
            if kept and read_again.isdisjoint(result for result, _ in members):
                causes[members] = kept
                if (example := kept.first.failure) and example in self._origins:
                    origins_kept[example] = self._origins[example]
            else:
                causes[members] = Cause.of(findings).outline()
        self._causes, self._origins = causes, origins_kept


@lru_cache(maxsize=MOST_KEPT)
def of(farm: Farm, scope: Scope) -> BranchOverview:
    return BranchOverview(scope)


def _on_a_branch(view: ResultView) -> ResultView:
    """Less its bulk. What it meant to its own job would only split the causes of several jobs."""

    def if_new(change: Change | None) -> dict[str, object]:
        return {"change": change if change is Change.NEW else None}

    failures = [f.model_copy(update=if_new(f.change) | _BULK_OF_FAILURE) for f in view.failures]
    # A required kernel that is missing has nothing else to show for it.
    blocking = view.blocking and view.verdict in QUIET
    own = {"blocking": blocking, "case_changes": {}, "failures": failures}
    return view.model_copy(update=if_new(view.change) | own)
