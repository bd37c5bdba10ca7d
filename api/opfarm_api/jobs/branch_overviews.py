"""What readers want added up from a branch's latest results.

As for a large job, that takes seconds. But a branch never ends, so its overview is not stored.
Each replica keeps it in memory, checks it for each reader, and reads again only what has changed.
"""

import threading
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from opfarm_api.core.farm import Farm
from opfarm_api.gate import kernel_verdicts
from opfarm_models.causes import Cause, grouped
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.outlines import CauseOutline, Origin
from opfarm_models.messages.results import KernelVerdict, ResultView
from opfarm_models.queries import branch_results, kernels, origins
from opfarm_models.queries.branch_results import Activity, Scope, Stamp, TroubledCell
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
        self._views: dict[TroubledCell, list[ResultView]] = {}
        self._causes: dict[_Members, CauseOutline] = {}
        self._kernels: list[KernelVerdict] | None = None
        self._origins: dict[int, Origin] = {}

    def stamp(self, session: Session) -> Stamp:
        """It is read once in a session, which may ask for a branch's causes and for its matrix."""
        stamps: dict[Scope, Stamp] = session.info.setdefault("branch_stamps", {})
        if self._scope not in stamps:
            stamps[self._scope] = branch_results.stamp(session, self._scope, self._stamp)
        return stamps[self._scope]

    def causes(self, session: Session) -> BranchCauses:
        with self._lock:
            sums = self._refresh(session).sums
            counts = {verdict: each.cells for verdict, each in sums.items()}
            return BranchCauses(list(self._causes.values()), counts)

    def kernels(self, session: Session) -> list[KernelVerdict]:
        with self._lock:
            self._refresh(session)
            if self._kernels is None:
                standing = {failure for members in self._causes for _, failure in members}
                self._kernels = kernel_verdicts.of_results(
                    session,
                    branch_results.picked(session, self._scope),
                    kernels.failures(session, kernels.with_ids(filter(None, standing))),
                )
            return self._kernels

    def origins(self, session: Session, failure_ids: Collection[int]) -> dict[int, Origin]:
        with self._lock:
            self._origins |= origins.of_failures(session, set(failure_ids) - self._origins.keys())
            return dict(self._origins)

    def _refresh(self, session: Session) -> Stamp:
        # Read first, so that a change in the meantime puts this overview out of date.
        stamp = self.stamp(session)
        if stamp != self._stamp:
            views = self._views_that_hold(stamp.activity)
            if not self._stamp or stamp.sums != self._stamp.sums or len(views) < len(self._views):
                self._add_up(session, views)
            self._stamp = stamp
        return stamp

    def _views_that_hold(self, now: Activity) -> dict[TroubledCell, list[ResultView]]:
        if not self._stamp or now.relabelings != self._stamp.activity.relabelings:
            return {}
        before = self._stamp.activity.active_jobs
        moved_on = {job for job, _ in before.items() ^ now.active_jobs.items()}
        return {
            cell: found
            for cell, found in self._views.items()
            if moved_on.isdisjoint(view.job for view in found)
        }

    def _add_up(self, session: Session, views: dict[TroubledCell, list[ResultView]]) -> None:
        cells = branch_results.troubled_cells(session, self._scope)
        fresh = branch_results.views(session, [cell for cell in cells if cell not in views])
        views |= {cell: list(map(_on_a_branch, found)) for cell, found in fresh.items()}
        if fresh or len(cells) < len(self._views):
            self._views = {cell: views[cell] for cell in cells}
            self._regroup(read_again={view.id for found in fresh.values() for view in found})
        self._kernels = None

    def _regroup(self, read_again: set[int]) -> None:
        """A new result changes few causes. The others keep their outlines and origins."""
        causes, origins_kept = {}, {}
        for findings in grouped(view for found in self._views.values() for view in found):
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
    own = {"blocking": False, "case_changes": {}, "failures": failures}
    return view.model_copy(update=if_new(view.change) | own)
