"""One shard of an exploration: the regular cases that are left, and then mutants of them."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from random import Random

from opfarm_models.messages.explorations import CellSearch
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import ExploreWork, WorkResult
from opfarm_ops.cases import Case, case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.mutations import Mutator
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution import search_feedback as feedback
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup, group_by_cause
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_plans import CellPlanner
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.cpu_control import CpuControl
from opfarm_workers.execution.failure_reports import limit_scripts
from opfarm_workers.execution.memory_limit import as_one_shard, memory_limit
from opfarm_workers.execution.run_cases import look_into_failures, report_of
from opfarm_workers.execution.sessions import RunnerSession

# A batch doubles while it takes less than this, so that a slow device stops soon after its time.
_BATCH_SECONDS = 0.2
_LARGEST_BATCH = 64
# In seconds. A shorter turn would go mostly to listing the cell's cases and starting a runner.
_SHORTEST_TURN = 0.5
_MOST_MISSES = 1000
_MUTANT_BYTES = 2**29
_SHARE_OF_LEADS = 0.5
# Of one cause in one cell. More would only slow the triage down.
_MOST_ALIKE = 8


@as_one_shard()
def explore(work: ExploreWork, backend: Backend, stop: threading.Event) -> WorkResult:
    """Raises what `run_work` does."""
    end = time.monotonic() + work.seconds
    planner, random = CellPlanner(work.regular, backend), Random(work.seed)
    searches = [search.model_copy(deep=True) for search in work.searches]
    pairs = list(zip(work.regular.cells, searches, strict=True))
    random.shuffle(pairs)
    pairs.sort(key=lambda pair: pair[1].is_ready)
    cells = []
    with CpuControl(backend, stop) as control:
        for at, (cell, search) in enumerate(pairs):
            if time.monotonic() >= end:
                break
            if record := planner.record_for(cell):
                cells.append(_CellExplorer(record, search, work, random))
                # Where runners are cheap each cell has its own, which no other can have spoilt.
                with RunnerSession(backend, stop) as session:
                    cells[-1].run_regular(session, end)
                with RunnerSession(backend, stop) as session:
                    cells[-1].run_mutants(session, control, _end_of_turn(end, len(pairs) - at))
            else:
                search.is_closed = True
        records = [cell.mutants for cell in cells]
        groups = look_into_failures(records, backend, control, stop)
        finds = [cell.report_finds(groups[cell.mutants], backend) for cell in cells]
        regular = [cell.report_regular(backend, control) for cell in cells]
    found = WorkResult(
        cells=[*planner.unlisted, *filter(None, regular)],
        finds=list(filter(None, finds)),
        searches=searches,
        mutants=sum(cell.judged for cell in cells),
    )
    limit_scripts(each for report in (*found.finds, *found.cells) for each in report.failures)
    return found


def _end_of_turn(end: float, cells_left: int) -> float:
    now = time.monotonic()
    return min(now + max((end - now) / cells_left, _SHORTEST_TURN), end)


class _CellExplorer:
    """It keeps `search` up to date."""

    def __init__(
        self, planned: CellRecord, search: CellSearch, work: ExploreWork, random: Random
    ) -> None:
        self._planned = planned
        self._search = search
        self._work = work
        self._random = random
        self._regular = CellRecord(planned.cell, [])
        self._alike = Counter[str]()
        self._tried = {run.case.id for run in planned.runs}
        # With those that pass, since one of them may be why a later one fails.
        self.mutants = CellRecord(planned.cell, [])
        self.judged = 0
        self._has_hung = False

    def run_regular(self, session: RunnerSession, end: float) -> None:
        search, planned = self._search, self._planned
        for batch in _batches(iter(planned.runs[search.regular_done :]), end):
            invalid = [planned.seen[run] for run in batch if run in planned.seen]
            ran = session.run(batch, lambda run: not (search.is_closed or run in planned.seen))
            for result in chain(invalid, ran):
                _add(self._regular, result)
                self._learn_from_regular(result, search.regular_done + batch.index(result.run))
            search.regular_done += len(batch)
            if search.is_closed:
                return
        search.is_ready = search.regular_done >= len(planned.runs)

    def _learn_from_regular(self, result: CaseResult, position: int) -> None:
        search = self._search
        is_new = feedback.note_reach(search, result)
        if result.verdict is not Verdict.PASS:
            search.not_passed.append(position)
        elif is_new and self._can_be_parent(result.run):
            feedback.add_lead(search, result)
        if result.is_fault:
            feedback.note_fault(search, result)
        search.is_closed |= result.verdict is Verdict.TIMEOUT

    def _can_be_parent(self, run: CaseRun) -> bool:
        """A kept case is a user's own, and says nothing of what its op's declaration covers."""
        case = run.case
        is_own = case.id not in self._work.regular.named
        return is_own and case.has_answer(run.target) and not (case.repeats or case.tiles)

    @cached_property
    def _parents(self) -> list[Case]:
        skipped = set(self._search.not_passed)
        passed = (run for at, run in enumerate(self._planned.runs) if at not in skipped)
        return [run.case for run in passed if self._can_be_parent(run)]

    def run_mutants(self, session: RunnerSession, control: CpuControl, end: float) -> None:
        search = self._search
        if search.is_closed or not search.is_ready:
            return
        for batch in _batches(islice(self._new_runs(), self._work.most_mutants), end):
            for result in session.run(batch, lambda _: not self._has_hung):
                self._learn_from_mutant(result, control)
            if search.is_closed:
                return

    def _new_runs(self) -> Iterator[CaseRun]:
        """It ends only for a cell that has no more to give."""
        first, misses = self._planned.runs[0], 0
        mutator = Mutator(self._parents, first.target, self._random)
        while self._parents and misses < _MOST_MISSES:
            with memory_limit(_MUTANT_BYTES):
                case = mutator.mutant_of(self._next_parent())
            misses += 1
            if (
                case
                and case.id not in self._tried
                and case.case_class in self._work.regular.classes
            ):
                self._tried.add(case.id)
                misses = 0
                yield CaseRun(case, first.target, first.accuracy)
        self._search.is_closed = True

    def _next_parent(self) -> Case:
        if self._search.leads and self._random.random() < _SHARE_OF_LEADS:
            with suppress(ValueError):  # A regular case may be larger than an id may name.
                return case_from_id(self._random.choice(self._search.leads), load_catalog())
        # Of two, the smaller: it costs less, and has more room to grow.
        return min(self._random.choices(self._parents, k=2), key=lambda case: case.size)

    def _learn_from_mutant(self, result: CaseResult, control: CpuControl) -> None:
        search = self._search
        if result.verdict is Verdict.ERROR:
            return
        self.judged += 1
        if result.verdict is Verdict.TIMEOUT:  # Each further hang would cost a kill timer.
            search.is_closed = self._has_hung = True
        if feedback.note_reach(search, result) and not result.ended_runner:
            feedback.add_lead(search, result)
        if result.is_fault:
            if feedback.is_known(search, result) or self._alike[result.cause] >= _MOST_ALIKE:
                return
            self._alike[result.cause] += 1
            result.blame = control.blame(result)
        _add(self.mutants, result)

    def report_finds(self, groups: list[CaseGroup], backend: Backend) -> CellReport | None:
        """Triage may have shown that a failure is of a known kind after all."""
        search, found = self._search, CellRecord(self.mutants.cell, [])
        new = [
            group
            for group in groups
            if not all(feedback.is_known(search, member) for member in group.members)
        ]
        for group in new:
            for member in group.members:
                found.runs.append(member.run)
                found.seen[member.run] = self.mutants.seen[member.run]
                feedback.note_fault(search, member)
        return report_of(found, new, backend) if new else None

    def report_regular(self, backend: Backend, control: CpuControl) -> CellReport | None:
        """Their failures are neither confirmed nor shrunk: a regular job does that."""
        groups = group_by_cause(self._regular.faults())
        for group in groups:
            group.blame = control.blame(group.representative)
        return report_of(self._regular, groups, backend) if self._regular.runs else None


def _add(record: CellRecord, result: CaseResult) -> None:
    record.runs.append(result.run)
    record.add(result)


def _batches(runs: Iterator[CaseRun], end: float) -> Iterator[list[CaseRun]]:
    size = 1
    while (started := time.monotonic()) < end and (batch := list(islice(runs, size))):
        yield batch
        is_quick = time.monotonic() - started < _BATCH_SECONDS
        size = min(2 * size, _LARGEST_BATCH) if is_quick else max(size // 2, 1)
