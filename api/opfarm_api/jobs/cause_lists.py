"""What to fix first in a job or on a branch, narrowed to what a reader asks for."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import bisecting, branch_overviews, overviews
from opfarm_models.causes import narrowed
from opfarm_models.database import Session
from opfarm_models.messages.bisections import BisectionView
from opfarm_models.messages.filters import Paging, ViewFilter
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.outlines import CauseOutline, FindingRef, Origin
from opfarm_models.messages.results import Novelty
from opfarm_models.queries import bisections, origins, paging, tiles
from opfarm_models.queries.branch_results import Scope
from opfarm_models.queries.matrix import FailingCell
from opfarm_models.tables.results import Place
from opfarm_ops.vocabulary import Verdict

_OF_FINDING = {"op", "dtype", "mode", "check", "cell", "severity", "blame", "case_class"}
_OF_CAUSE = {"runtime", "environment", "source"}
_OF_PLACE = {"project", "branch", "device", "versus", *_OF_CAUSE}


class Wanted(NamedTuple):
    cells: ViewFilter = ViewFilter()
    # The ops that a search has found.
    has_op: Callable[[str], bool] = lambda op: True
    novelty: Novelty | None = None
    kernel: str | None = None


class Row(NamedTuple):
    """A cause, and since when its first finding has stood. A fallback or an error has no origin."""

    cause: CauseOutline
    origin: Origin | None
    bisection: BisectionView | None


@dataclass(frozen=True)
class CauseList:
    causes: list[CauseOutline]
    # How many more there are without the filters.
    hidden: int
    # The cells by verdict, without the filters.
    counts: Mapping[Verdict, int]
    find_origins: Callable[[Session, Sequence[CauseOutline]], Mapping[int, Origin]]

    @property
    def new(self) -> int:
        """How many of the causes are new in some cell."""
        return sum(Novelty.NEW in cause.novelty for cause in self.causes)

    @property
    def are_all_fixes(self) -> bool:
        return not self.hidden and {each.first.verdict for each in self.causes} == {Verdict.PASS}

    @property
    def has_many_places(self) -> bool:
        return len(set(map(_place_of, self.causes))) > 1

    def rows(self, session: Session, page: Paging) -> paging.Slice[Row]:
        shown = paging.by_position(self.causes, page)
        return paging.Slice(self.rows_of(session, shown.items), shown.cursor)

    def rows_of(self, session: Session, causes: Sequence[CauseOutline]) -> list[Row]:
        found = self.find_origins(session, causes)
        cells = {each.cell for cause in causes for each in cause.findings}
        bisected = bisections.answered(session, cells)
        return [
            Row(cause, found.get(cause.first.failure or 0), _bisection(session, cause, bisected))
            for cause in causes
        ]


def of_job(session: Session, job: JobView, wanted: Wanted) -> CauseList:
    """As in its summary, what blocks the job and what is new come before the rest."""

    def find_origins(session: Session, causes: Sequence[CauseOutline]) -> dict[int, Origin]:
        kept = overviews.ORIGINS.kept(session, job.id) or {}
        return kept | origins.of_failures(session, _examples(causes) - kept.keys())

    every = overviews.CAUSES.of(session, job.id)
    causes = sorted(_narrowed(every, wanted), key=lambda cause: cause.urgency)
    return CauseList(causes, len(every) - len(causes), job.counts, find_origins)


def of_branch(
    farm: Farm,
    session: Session,
    scopes: Sequence[Scope],
    failing: Iterable[FailingCell],
    wanted: Wanted,
) -> CauseList:
    """`failing` is from `standing.failing`, which tells what is known today."""
    covered = (cell for cell in failing if cell.known_failure)
    known = {each: cell.known_failure for cell in covered for each in cell.sources or [cell.result]}
    on_devices = _counts_on_devices(session, scopes, wanted.cells)
    has_run = on_devices is None or bool(on_devices)
    by_scope = {scope: branch_overviews.of(farm, scope) for scope in scopes if has_run}

    def find_origins(session: Session, causes: Sequence[CauseOutline]) -> dict[int, Origin]:
        found: dict[int, Origin] = {}
        for scope, overview in by_scope.items():
            own = (c for c in causes if (c.source, _place_of(c)) == (scope.source, scope.place))
            found |= overview.origins(session, _examples(own))
        return found

    every: list[CauseOutline] = []
    counts = Counter[Verdict]()
    for overview in by_scope.values():
        found = overview.causes(session)
        every += (_as_known_today(cause, known) for cause in found.causes)
        counts.update(found.counts)
    causes = _narrowed(every, wanted)
    return CauseList(causes, len(every) - len(causes), on_devices or counts, find_origins)


def _counts_on_devices(
    session: Session, scopes: Sequence[Scope], wanted: ViewFilter
) -> Counter[Verdict] | None:
    """None if the scopes' own will do. One chip, or an unknown name, has not run all of a scope."""
    if {scope.place.device_model for scope in scopes}.issuperset(wanted.devices):
        return None
    return tiles.verdict_totals(session, ViewFilter(**wanted.model_dump(include=_OF_PLACE)), [])


def _place_of(cause: CauseOutline) -> Place:
    return Place(cause.device.model, cause.runtime, cause.environment)


def _examples(causes: Iterable[CauseOutline]) -> set[int]:
    return {cause.first.failure for cause in causes if cause.first.failure}


def _as_known_today(cause: CauseOutline, known: Mapping[int, int | None]) -> CauseOutline:
    if all(each.known_failure == known.get(each.result) for each in cause.findings):
        return cause
    findings = [each._replace(known_failure=known.get(each.result)) for each in cause.findings]
    return cause.model_copy(update={"findings": findings})


def _narrowed(causes: Iterable[CauseOutline], wanted: Wanted) -> list[CauseOutline]:
    cells = wanted.cells
    of_cause = cells.model_dump(include=_OF_CAUSE, exclude_none=True).items()
    of_finding = cells.model_dump(include=_OF_FINDING, exclude_none=True)
    of_finding |= {"novelty": wanted.novelty} if wanted.novelty else {}
    verdicts, devices = cells.verdicts, set(cells.devices)
    folded = {name.casefold() for name in devices}

    def findings_of(cause: CauseOutline) -> list[FindingRef]:
        is_of_kernel = not wanted.kernel or wanted.kernel in cause.kernels
        if not is_of_kernel or any(getattr(cause, name) != value for name, value in of_cause):
            return []
        found = cause.findings
        if not all(map(wanted.has_op, cause.extent.ops)):
            found = [each for each in found if wanted.has_op(each.op)]
        if cells.verdict:
            found = [each for each in found if each.verdict in verdicts]
        for name, value in of_finding.items():
            found = [each for each in found if getattr(each, name) == value]
        if devices and folded.isdisjoint([cause.device.model.casefold(), cause.device.kind]):
            found = [each for each in found if each.device_id in devices]
        return found

    return narrowed(causes, findings_of)


def _bisection(
    session: Session, cause: CauseOutline, bisected: Mapping[int, Collection[str]]
) -> BisectionView | None:
    """Any of its failures may be the one that was bisected."""
    names = set(cause.view.causes if cause.view else ())
    for each in cause.findings:
        if each.failure and not names.isdisjoint(bisected.get(each.cell, ())):
            found = bisecting.failure(session, each.failure).bisection
            if found and found.commit:
                return found
    return None
