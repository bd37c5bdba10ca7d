"""Reviewing a job's results: reading their evidence, and writing down what the gate makes of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from opfarm_api.gate import accuracy, changes, known_failures
from opfarm_api.gate.cells import Assessment, CellBaseline, CellInput, assess
from opfarm_api.gate.conclusion import Findings
from opfarm_api.gate.traces import JobTraces
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import BlockOn, CaseTotals, Change, ErrorGrowth
from opfarm_models.messages.kernels import Blame
from opfarm_models.messages.patterns import CellLike, Source
from opfarm_models.messages.reports import REMOVED
from opfarm_models.queries import cases, projects, results
from opfarm_models.queries.briefs import Brief
from opfarm_models.queries.latest import LASTING
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.vocabulary import WRONG, Verdict

_MOST_GROWTH = 20


class Review:
    """`baseline_of` gives what the baseline knows of a result's cell, in a job that has one."""

    def __init__(
        self,
        session: Session,
        job: Job,
        baseline_of: Callable[[Result], CellBaseline] | None = None,
    ) -> None:
        self.findings = Findings(job.id, job.project, has_baseline=baseline_of is not None)
        self.totals = CaseTotals()
        self.error_growth: list[ErrorGrowth] = []
        self.attempts = cases.attempts(session, job.id)
        self._session = session
        self._job = job
        self._baseline_of = baseline_of
        self._traces = JobTraces(session, job)
        self._known = projects.known_failures_in_force(session, job.project, with_cases=True)
        self._index = known_failures.indexed(self._known)
        settings = projects.settings_of(session, job.project)
        self.required = [*job.spec.require, *settings.require]
        self._block_on = job.spec.block_on or settings.block_on

    def assess(self, result: Result) -> Assessment:
        baseline = self._baseline_of(result) if self._baseline_of else None
        if result.counts.keys() == {Verdict.PASS} and not (baseline and baseline.cases):
            return Assessment(result)
        symptoms = cases.symptoms(self._session, result)
        is_revised = result.revised_outcomes is not None
        cell = CellInput(
            result=result,
            symptoms=symptoms,
            first_symptoms=cases.symptoms(self._session, result, first=True)
            if is_revised
            else symptoms,
            attempts=self.attempts.get(result.id, []),
            baseline=baseline,
            known=self._index.matching(result.cell),
            fail_on=self._job.spec.fail_on,
            can_repeat=self._job.source is Source.FARM,
            inherited=_frameworks_cases(result) if self._block_on is BlockOn.DEVICE else (),
            traced=self._traces.ids_in(result.cell.runtime, result.cell.mode),
        )
        return assess(cell)

    def is_required(self, result: Result) -> bool:
        """Whether it misses a requirement, which no baseline or known failure lifts."""
        is_missed = result.verdict not in (Verdict.PASS, Verdict.ERROR)
        return is_missed and any(pattern.matches(result.cell) for pattern in self.required)

    def record(self, assessments: Iterable[Assessment]) -> None:
        for each in assessments:
            result = each.result
            each.unknown |= each.requests.keys()  # Nothing more will be run.
            blocking = bool(each.blocking) or self.is_required(result)
            # Readers take a cell that has an entry, and does not block, for wholly known.
            is_misleading = each.has_unexcused and not blocking
            _update(
                result,
                change=changes.overall(each.changes.values()),
                case_changes=dict(Counter(each.changes.values())) or None,
                known_failure_id=None if is_misleading else each.known_failure_id,
                has_several_known=len(set(each.excused.values())) > 1,
                blocking=blocking,
            )
            for group in result.failures:
                of_cases = map(each.changes.get, group.summary.case_ids)
                _update(group, change=changes.overall(of_cases))
            self._add_findings(each)
            self._add_totals(each)

    def _add_findings(self, each: Assessment) -> None:
        found, result = self.findings, each.result
        is_old = Change.STILL in each.changes.values() and not WRONG.isdisjoint(result.counts)
        found.has_evidence |= Verdict.PASS in result.counts or is_old or bool(each.known_failure_id)
        # A suite's flaky test has passed once, and is all that its cell holds.
        found.has_evidence |= self._job.source is Source.SUITE and Verdict.FLAKY in result.counts
        found.inherited += each.has_inherited
        found.has_new_case |= result.change is Change.NEW
        if not (result.blocking or each.has_error or each.unknown or each.too_rare):
            return
        label = results.view(result).label
        if result.blocking and result.reason == REMOVED:
            found.removed.append(label)
        elif result.blocking:
            found.blocking.append(label)
            found.all_blocking_are_new &= result.change is Change.NEW
        elif each.has_error:
            found.errors.append(label)
            found.first_error = found.first_error or result.reason
        elif each.unknown:
            found.unknown.append(label)
        else:
            self._job.add_note(f"{label} failed too seldom to tell whether that is new")

    def _add_totals(self, each: Assessment) -> None:
        result, totals = each.result, self.totals
        if result.reason == REMOVED:
            totals.not_run += result.cases
            return
        counts, not_run = Counter(each.changes.values()), result.counts.get(Verdict.ERROR, 0)
        changed = counts[Change.NEW] + counts[Change.FIXED] + counts[Change.UNKNOWN]
        totals.new += counts[Change.NEW]
        totals.fixed += counts[Change.FIXED]
        totals.unknown += counts[Change.UNKNOWN]
        totals.not_run += not_run
        totals.unchanged += result.cases - changed - not_run

    def finish(
        self,
        assessments: Sequence[Assessment],
        earlier_cells: Iterable[Cell],
        unchanged: Sequence[Brief] = (),
    ) -> None:
        """For all of a job's results. A rerun's `earlier_cells` meet its requirements too.

        `unchanged` are tests that pass as they did before, and so need no assessment.
        """
        self.record(assessments)
        self.findings.has_evidence |= bool(unchanged)
        self.totals.unchanged += len(unchanged)
        own = [each.result for each in assessments]
        ran: list[CellLike] = [*earlier_cells, *(result.cell for result in own), *unchanged]
        self.findings.unmet_requirements = [
            str(pattern) for pattern in self._job.spec.require if not any(map(pattern.matches, ran))
        ]
        if self._known and self._speaks_for_known_failures():
            self._update_known_failures(assessments, unchanged)
        self._note_accuracy(assessments)

    def _speaks_for_known_failures(self) -> bool:
        """Whether it ran their cases, and as the project does."""
        spec = self._job.spec
        usual = projects.settings_of(self._session, spec.project).job.flags
        return not (spec.names_cases or spec.explore) and spec.flags.items() <= usual.items()

    def _note_accuracy(self, assessments: Sequence[Assessment]) -> None:
        """What the job's accuracy let through must not go unseen."""
        job = self._job
        if tolerated := sum(accuracy.was_needed(each.result) for each in assessments):
            cells = counted(tolerated, "cell")
            job.add_note(f"in {cells}, cases pass by the job's accuracy and miss the strict budget")
        if unjudged := [each for each in assessments if each.not_judged]:
            wrong = counted(sum(each.not_judged for each in unjudged), "case")
            where = f"{counted(len(unjudged), 'cell')}, such as {_label(unjudged[0])}"
            job.add_note(
                f"wrong, on inputs that CANN's standard does not judge: {wrong} in {where}"
            )
        grown = [
            ErrorGrowth(result=each.result.id, label=_label(each), case=case, before=old, after=new)
            for each in assessments
            if each.growth
            for case, old, new in [each.growth]
        ]
        grown.sort(key=lambda each: each.after / (each.before or 1), reverse=True)
        self.error_growth = grown[:_MOST_GROWTH]
        if grown:
            cells = counted(len(grown), "cell")
            job.add_note(f"within the accuracy, the error grew in {cells}; most in {grown[0]}")

    def _update_known_failures(
        self, assessments: Sequence[Assessment], unchanged: Sequence[Brief]
    ) -> None:
        """Point out the entries that pass now, and those that are wider than they need be."""
        own = [each.result for each in assessments]
        job, verdicts = self._job, self._verdicts_by_entry(own, unchanged)
        excuses_new = {a.known_failure_id for a in assessments if a.result.change is Change.NEW}
        unlimited = []
        for entry in self._known:
            if is_fixed := verdicts.get(entry) == {Verdict.PASS}:
                job.add_note(f"known failure {entry.id} ({entry.pattern}) passes now")
            if entry.causes is None and entry.id in excuses_new:
                advice = f"`opfarm known narrow {entry.id}` limits it to the failures of today"
                job.add_note(f"known failure {entry.id} lets new failures through; {advice}")
            if entry in verdicts and job.history_branch is not None:
                _update(entry, passed_in=job.id if is_fixed else None)
                if entry.causes == [] and not is_fixed:
                    unlimited.append(entry)
        if unlimited and job.history_branch in projects.branches(self._session, job.project, None):
            failing = (result for result in own if not LASTING.isdisjoint(result.counts))
            excused = [result for result in failing if not result.blocking]
            known_failures.limit_each(self._session, unlimited, excused)

    def _verdicts_by_entry(
        self, own: Sequence[Result], unchanged: Sequence[Brief]
    ) -> dict[KnownFailure, set[Verdict]]:
        """Of the cells that it matches and that have a kernel."""
        cells: list[tuple[CellLike, Verdict]] = [(each.cell, each.verdict) for each in own]
        cells += [(each, each.verdict) for each in unchanged]
        found: dict[KnownFailure, set[Verdict]] = defaultdict(set)
        for cell, verdict in cells:
            if verdict is not Verdict.UNSUPPORTED:
                for entry in self._index.matching(cell):
                    found[entry].add(verdict)
        return found


def _update(row: object, **columns: object) -> None:
    """A row that is set to what it has costs a flush as much as one that has changed."""
    for name, value in columns.items():
        if getattr(row, name) != value:
            setattr(row, name, value)


def _label(assessment: Assessment) -> str:
    return results.view(assessment.result).label


def _frameworks_cases(result: Result) -> set[str]:
    summaries = (group.summary for group in result.failures)
    return {case for each in summaries if each.blame is Blame.FRAMEWORK for case in each.case_ids}
