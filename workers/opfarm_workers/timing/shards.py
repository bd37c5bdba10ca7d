"""Runs a shard of a timing job: judges its cases on each build, and times those that are right."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from random import Random
from statistics import median

from opfarm_models.messages.timings import Speed, SpeedComparison, TimingReport
from opfarm_models.messages.workers import CaseWork, TimingWork
from opfarm_ops.catalog import load_catalog
from opfarm_ops.timed_cases import everyday_cases
from opfarm_ops.vocabulary import CellSpec, Verdict
from opfarm_ops.workloads import bytes_of, operations_of
from opfarm_runner.protocol import Call
from opfarm_workers.execution import Backend, HostFaultError
from opfarm_workers.execution.case_runs import CaseRun, accuracy_of, call_of
from opfarm_workers.execution.cell_plans import CellPlanner
from opfarm_workers.execution.memory_limit import as_one_shard
from opfarm_workers.timing import rounds
from opfarm_workers.timing.decision import MOST_FRESH_PAIRS, Ratios, Rule, compare
from opfarm_workers.timing.timed_builds import NotTimedError, TimedBuild

_NO_CASES = "it has no everyday shapes; name a case with --case"
# A fallback or a missing kernel blocks a job only if the baseline's build does better.
_COMPARED = (Verdict.PASS, Verdict.FALLBACK, Verdict.UNSUPPORTED)


@dataclass
class _Entry:
    """A case, and all that has been measured of it."""

    run: CaseRun
    report: TimingReport
    times: list[float] = field(default_factory=list)
    baseline_times: list[float] = field(default_factory=list)
    pairs: list[Ratios] = field(default_factory=list)
    no_baseline: str = ""  # why it can't be compared

    @property
    def can_be_timed(self) -> bool:
        return self.report.verdict is Verdict.PASS and not self.report.reason

    @property
    def is_in_doubt(self) -> bool:
        comparison = self.report.comparison
        is_unknown = comparison is not None and comparison.speed is Speed.UNKNOWN
        return self.can_be_timed and is_unknown and not self.no_baseline


@as_one_shard()
def time_work(
    work: TimingWork, backend: Backend, baseline: Backend | str, stop: threading.Event
) -> list[TimingReport]:
    """`baseline` may be the reason why there is none, which is empty if the job asks for none.

    It raises as `run_work` does.
    """
    entries, reports = list[_Entry](), list[TimingReport]()
    planner = CellPlanner(work.cases, backend)
    for cell in work.cases.cells:
        entries += (found := list(_entries(cell, work.cases, planner, backend)))
        reports += [entry.report for entry in found]
        if not (found or work.cases.only_named):
            reports.append(
                TimingReport(cell=cell, case="", verdict=Verdict.UNSUPPORTED, reason=_NO_CASES)
            )
    timing = _Timing(work, backend, baseline, stop)
    try:
        timing.run(entries)
    finally:
        timing.close()
    return reports


def _entries(
    cell: CellSpec, work: CaseWork, planner: CellPlanner, backend: Backend
) -> Iterator[_Entry]:
    def entry(run: CaseRun, error: str = "") -> _Entry:
        verdict = Verdict.ERROR if error else Verdict.PASS
        return _Entry(run, TimingReport(cell=cell, case=run.case.id, verdict=verdict, reason=error))

    if not work.only_named:
        target, accuracy = (
            backend.target(cell.mode),
            accuracy_of(work.accuracy, cell.op, cell.dtype),
        )
        for case in everyday_cases(load_catalog().resolve(cell.op), cell, target, work.seed):
            yield entry(CaseRun(case, target, accuracy, is_named=True))
    elif record := planner.record_for(cell):
        for run in record.runs:
            yield entry(run, record.seen[run].summary if run in record.seen else "")


class _Timing:
    def __init__(
        self, work: TimingWork, backend: Backend, baseline: Backend | str, stop: threading.Event
    ) -> None:
        self._own = TimedBuild(backend, stop)
        self._other = None if isinstance(baseline, str) else TimedBuild(baseline, stop)
        self._no_baseline = baseline if isinstance(baseline, str) else ""
        self._is_compared = bool(self._other or self._no_baseline)
        self._rule = Rule(work.threshold, work.comparisons)
        self._random = Random()

    def run(self, entries: list[_Entry]) -> None:
        progress = self._own.backend.progress
        progress.begin(len(entries))
        self._judge([entry for entry in entries if entry.can_be_timed])
        self._judge_baseline([entry for entry in entries if entry.report.verdict in _COMPARED])
        for entry in entries:
            self._measure(entry)
            progress.cases_done += 1
        for _ in range(MOST_FRESH_PAIRS):
            if doubtful := [entry for entry in entries if entry.is_in_doubt]:
                progress.delay = "timing a possible slowdown again, in fresh processes"
                self._start_fresh_pair()
            for entry in doubtful:
                self._measure(entry)

    def close(self) -> None:
        for build in filter(None, (self._own, self._other)):
            build.close()

    def _judge(self, entries: list[_Entry]) -> None:
        reports = {entry.run: entry.report for entry in entries}
        for result in self._own.judge(list(reports)):
            report = reports[result.run]
            report.verdict = result.verdict
            report.reason = (
                _obstacle(result.run) if result.verdict is Verdict.PASS else result.summary
            )

    def _judge_baseline(self, entries: list[_Entry]) -> None:
        if not (self._other and entries):
            return
        target_of = self._other.backend.target
        try:
            runs = {replace(e.run, target=target_of(e.run.target.mode)): e for e in entries}
            for result in self._other.judge(list(runs)):
                entry = runs[result.run]
                entry.report.baseline_verdict = result.verdict
                if result.verdict is not Verdict.PASS:
                    entry.no_baseline = (
                        f"on the baseline's build it is {result.verdict}: {result.summary}"
                    )
        except HostFaultError as error:
            self._lose_baseline(error)

    def _start_fresh_pair(self) -> None:
        if not self._other:
            return
        builds = (self._own, self._other)
        for build in builds:
            build.forget_layout()
        with ThreadPoolExecutor() as pool:
            for build in builds:  # One that fails is started again by `_measure`, which tells why.
                pool.submit(build.start)

    def _lose_baseline(self, error: HostFaultError) -> None:
        """Some devices take one process only."""
        self.close()
        self._other, self._no_baseline = None, f"the baseline's build did not start: {error}"

    def _measure(self, entry: _Entry) -> None:
        if not entry.can_be_timed:
            return
        report = entry.report
        try:
            self._take_times(entry)
        except NotTimedError as error:
            report.verdict, report.reason = error.verdict, str(error)
            report.seconds = report.median_seconds = report.comparison = None
            if self._is_compared and error.verdict is Verdict.PASS and not error.is_by_design:
                report.comparison = SpeedComparison(speed=Speed.UNKNOWN, reason=str(error))
            return
        report.seconds, report.median_seconds = min(entry.times), median(entry.times)
        if entry.no_baseline:
            report.comparison = SpeedComparison(speed=Speed.UNKNOWN, reason=entry.no_baseline)
        elif entry.pairs:
            report.comparison = compare(entry.pairs, self._rule)
            report.comparison.baseline_seconds = min(entry.baseline_times)

    def _take_times(self, entry: _Entry) -> None:
        call = _call_to_time(entry)
        self._own.load(call)
        if self._other and not entry.no_baseline:
            try:
                self._take_rounds(entry, self._other, call)
            except HostFaultError as error:
                self._lose_baseline(error)
                self._own.load(call)
            except NotTimedError as error:
                if error.build is self._own:
                    raise
                entry.no_baseline = f"on the baseline's build, {error}"
        entry.no_baseline = entry.no_baseline or self._no_baseline
        entry.times = entry.times or rounds.alone(self._own.time, self._random)

    def _take_rounds(self, entry: _Entry, other: TimedBuild, call: Call) -> None:
        """The baseline may be another release, which spells the call in another way."""
        spelt = entry.run.case.call_on(other.backend.target(call.mode))
        other.load(replace(call, expression=spelt or call.expression))
        ours, theirs = rounds.in_turn(self._own.time, other.time, self._rule, self._random)
        entry.times += ours
        entry.baseline_times += theirs
        entry.pairs.append(rounds.ratios_of(ours, theirs))


def _obstacle(run: CaseRun) -> str:
    """Why a case that passes is not timed."""
    if not run.case.has_answer(run.target):
        return "it has no right answer"
    if run.case.in_place or any(view.shares_with for view in run.case.out):
        return "it overwrites its input, so a repeat would not be the call that was judged"
    return "it is tiled" if run.case.tiles else ""


def _call_to_time(entry: _Entry) -> Call:
    """The bare call: a random op is judged with seeds and trials around it."""
    prepared = entry.run.prepare()
    entry.report.bytes, entry.report.operations = bytes_of(prepared), operations_of(prepared)
    call = call_of(prepared)
    return replace(call, expression=entry.run.case.call_on(entry.run.target) or call.expression)
