"""Comparing any two jobs after the fact, by the runs that they already have."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from opfarm_api.gate import accuracy, changes
from opfarm_models.database import Session
from opfarm_models.messages.comparisons import (
    CellCount,
    CellOutcome,
    ComparedCell,
    ComparisonFilter,
    ComparisonSummary,
)
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import Change, Conclusion, JobState
from opfarm_models.messages.reports import NOT_JUDGED, REMOVED, Symptom
from opfarm_models.messages.results import Difference
from opfarm_models.queries import cases, comparisons, paging, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result
from opfarm_ops.vocabulary import WRONG, Verdict

_RANKS = {outcome: rank for rank, outcome in enumerate(CellOutcome)}


@dataclass(frozen=True, slots=True)
class _Cell:
    """A `ComparedCell`, with the ids of its results."""

    outcome: CellOutcome
    result: int | None
    baseline: int | None
    not_run: int = 0
    failed_and_not_run: int = 0
    cases: Mapping[Change, int] = field(default_factory=dict)
    is_wrong: bool = False

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """Within an outcome, failures come before fallbacks."""
        return _RANKS[self.outcome], not self.failed_and_not_run, not self.is_wrong


class JobComparison:
    def __init__(self, session: Session, job_id: int, baseline_id: int) -> None:
        self._session = session
        self._baseline, self._job = (existing(session, Job, id_) for id_ in (baseline_id, job_id))
        found = _cells(session, self._baseline, self._job)
        self._cells = [cell for cell in found if cell.outcome is not CellOutcome.UNCHANGED]

    def summary(self) -> ComparisonSummary:
        job, baseline = self._job, self._baseline
        ours, theirs = (comparisons.count_cells(self._session, each) for each in (job, baseline))
        in_job = Counter(cell.outcome for cell in self._cells if cell.result)
        in_baseline = Counter(cell.outcome for cell in self._cells if cell.baseline)
        in_job[CellOutcome.UNCHANGED] = ours - in_job.total()
        in_baseline[CellOutcome.UNCHANGED] = theirs - in_baseline.total()
        doubts = list(dict.fromkeys(filter(None, (_doubt(job, ours), _doubt(baseline, theirs)))))
        return ComparisonSummary(
            all_clear=not doubts and all(cell.outcome.is_clear for cell in self._cells),
            cells={
                each: CellCount(job=in_job[each], baseline=in_baseline[each])
                for each in CellOutcome
                if in_job[each] or in_baseline[each]
            },
            cases_not_run=sum(cell.not_run for cell in self._cells),
            failed_and_not_run=sum(cell.failed_and_not_run for cell in self._cells),
            doubts=doubts,
        )

    def cells(self, wanted: ComparisonFilter) -> paging.Slice[ComparedCell]:
        """All but the unchanged, the worst first."""
        found = [cell for cell in self._cells if wanted.outcome in (None, cell.outcome)]
        found.sort(key=lambda cell: cell.rank)
        return self._page(found, wanted)

    def differences(self, wanted: Paging) -> paging.Slice[Difference]:
        """The cells in which a case has a change, `new` first."""
        found = [cell for cell in self._cells if cell.cases]
        found.sort(key=lambda cell: (min(map(list(Change).index, cell.cases)), cell.result))
        page = self._page(found, wanted)
        return page.map(lambda cell: Difference(**dict(cell), change=changes.overall(cell.cases)))

    def _page(self, cells: Sequence[_Cell], wanted: Paging) -> paging.Slice[ComparedCell]:
        page = paging.by_position(cells, wanted)
        ids = [id_ for cell in page.items for id_ in (cell.result, cell.baseline) if id_]
        views = results.views_by_id(self._session, ids)
        return page.map(
            lambda cell: ComparedCell(
                outcome=cell.outcome,
                cases=cell.cases,
                not_run=cell.not_run,
                failed_and_not_run=cell.failed_and_not_run,
                result=views.get(cell.result or 0),
                baseline=views.get(cell.baseline or 0),
            )
        )


def _doubt(job: Job, cells: int) -> str | None:
    if not job.state.ended:
        return f"job {job.id} is still {job.state}"
    if job.state is JobState.CANCELLED:
        return f"job {job.id} was cancelled"
    if job.conclusion is Conclusion.ERROR:
        why, _, _ = job.reason.partition("\n")
        return f"job {job.id} ended in an error: {why}"
    if not cells:
        return f"job {job.id} has no results"
    return f"job {job.id} did not run all that it planned" if job.summary.shards_dropped else None


def _cells(session: Session, baseline: Job, job: Job) -> Iterator[_Cell]:
    pairs = comparisons.pairs(session, baseline, job)
    yield from _quiet_cells(session, [pair for pair in pairs if pair.is_quiet])
    for before, after in comparisons.read(session, [pair for pair in pairs if not pair.is_quiet]):
        yield _case_by_case(session, before, after)
    for lost in comparisons.unpaired(session, baseline, job):
        yield _Cell(CellOutcome.NOT_RUN, None, lost.result, lost.cases, lost.failing)


def _quiet_cells(session: Session, pairs: Sequence[comparisons.Pair]) -> Iterator[_Cell]:
    @cache  # An op's modes and devices share their lists.
    def left_out(earlier: str, later: str) -> int:
        return len(set(cases.listed(session, earlier)).difference(cases.listed(session, later)))

    lists = ((pair.case_list, pair.baseline_case_list) for pair in pairs if pair.baseline)
    cases.load_hashes(session, {each for both in lists for each in both if each})
    for pair in pairs:
        if not pair.baseline_case_list:
            yield _Cell(CellOutcome.ADDED, pair.result, None)
        elif not_run := left_out(pair.baseline_case_list, pair.case_list):
            yield _Cell(CellOutcome.PARTLY_RUN, pair.result, pair.baseline, not_run)


def _case_by_case(session: Session, before: Result | None, after: Result) -> _Cell:
    earlier = cases.symptoms(session, before) if before else {}
    later = cases.symptoms(session, after)
    judged = {case for case, each in later.items() if _has_verdict(each, earlier.get(case))}
    not_run = (earlier.keys() | later.keys()) - judged
    failed = sum(earlier[case].verdict in WRONG for case in not_run & earlier.keys())
    if before and accuracy.differs(after, before):
        earlier = {
            case: restated
            for case in later.keys() & earlier.keys()
            if (restated := accuracy.restated(earlier[case], later[case]))
        }
    found = (changes.between(earlier.get(case), each) for case, each in later.items())
    counts = Counter(filter(None, found))
    outcome = _outcome(changes.overall(counts), len(judged), len(not_run))
    baseline = before.id if before else None
    return _Cell(outcome, after.id, baseline, len(not_run), failed, counts, after.verdict in WRONG)


def _has_verdict(after: Symptom, before: Symptom | None) -> bool:
    """A case that failed or fell back, and now does not run, is neither fixed nor unchanged."""
    if after.verdict is Verdict.UNSUPPORTED:
        was_bad = before is not None and before.verdict in (*WRONG, Verdict.FALLBACK)
        return not (was_bad or after.cause in (NOT_JUDGED, REMOVED))
    return after.verdict is not Verdict.ERROR


def _outcome(change: Change | None, judged: int, not_run: int) -> CellOutcome:
    if not judged:
        return CellOutcome.NOT_RUN
    if not_run and change not in (Change.NEW, Change.UNKNOWN):
        return CellOutcome.PARTLY_RUN
    return CellOutcome(change or CellOutcome.UNCHANGED)
