"""What a baseline knows of a job's cases, and which of its cells the job has lost."""

from collections.abc import Sequence
from functools import cached_property

from opfarm_api.core import op_names
from opfarm_api.core.catalogs import catalog_of
from opfarm_api.core.farm import Farm
from opfarm_api.gate import accuracy
from opfarm_api.gate.baselines import Baseline
from opfarm_api.gate.cells import CellBaseline
from opfarm_api.gate.changes import BaselineCode
from opfarm_api.jobs import coverage, reruns
from opfarm_api.jobs.cases.named import NamedCases
from opfarm_api.jobs.cases.planning import asks_for, spec_of
from opfarm_api.jobs.eligibility import IN_SERVICE
from opfarm_models.database import Session
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.patterns import glob_matches, is_glob
from opfarm_models.messages.reports import NOT_RUN, Symptom
from opfarm_models.queries import cases, devices, matrix, projects
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Place, Result
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import Catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, Verdict

_OTHER_ACCURACY = (
    "the baseline was judged by another accuracy, and can't tell whether some wrong values are "
    "new; where no control could run, run the baseline again with this job's accuracy"
)
_OTHER_FLAGS = "some of the baseline ran with other flags, and there only its passes count"


class CaseBaseline(Baseline):
    def __init__(self, farm: Farm, session: Session, job: Job) -> None:
        self._farm, self._catalog = farm, catalog_of(farm, job)
        # An op may have left the catalog since the job was planned.
        names = op_names.expand_known(self._catalog, job.spec.ops)
        super().__init__(session, job, [*names, *_undeclared_ops(session, job, self._catalog)])

    def of_cell(self, result: Result) -> CellBaseline:
        key = result.cell.key
        newest = self.cells.get(key)
        if self._has_nothing_to_compare(result, newest):
            return CellBaseline({}, BaselineCode.GONE)
        known = self._by_own_accuracy(self.cases_of(newest, result), result) if newest else {}
        known = self._by_own_flags(known)
        last = cases.symptoms(self.session, newest) if newest and newest.has_errors else {}
        is_current = {old: self.is_newest_code(old) for old in {old for _, old in known.values()}}
        return CellBaseline(
            cases={case: symptom for case, (symptom, _) in known.items()},
            code=self._code(result),
            stale={case for case, (_, old) in known.items() if not is_current[old]},
            is_new=key.op not in self._known_ops and self._would_have_run(result),
            cut={case for case, symptom in last.items() if symptom.cause == NOT_RUN},
        )

    def _by_own_accuracy(
        self, known: dict[str, tuple[Symptom, Result]], result: Result
    ) -> dict[str, tuple[Symptom, Result]]:
        """What another accuracy leaves in doubt is forgotten, so that a control takes its place."""
        others = {
            old for old in {old for _, old in known.values()} if accuracy.differs(result, old)
        }
        for case, after in (
            cases.symptoms(self.session, result, first=True).items() if others else ()
        ):
            if case in known and known[case][1] in others:
                before, old = known.pop(case)
                if restated := accuracy.restated(before, after):
                    known[case] = restated, old
                else:
                    self.job.add_note(_OTHER_ACCURACY)
        return known

    def _by_own_flags(
        self, known: dict[str, tuple[Symptom, Result]]
    ) -> dict[str, tuple[Symptom, Result]]:
        """A failure under other flags excuses none. A control takes its place."""
        others = {old for old in {old for _, old in known.values()} if not self.has_same_flags(old)}
        if others:
            self.job.add_note(_OTHER_FLAGS)
        return {
            case: (symptom, old)
            for case, (symptom, old) in known.items()
            if old not in others or symptom.verdict is Verdict.PASS
        }

    def _has_nothing_to_compare(self, result: Result, newest: Result | None) -> bool:
        """Most cells pass on both sides, or have no kernel on either. Their history is not read."""
        verdicts = {*result.counts, *(newest.counts if newest else ())}
        is_quiet = verdicts in ({Verdict.PASS}, {Verdict.UNSUPPORTED})
        is_quiet &= not accuracy.was_needed(result)  # Its error may have grown.
        # A kernel that a traced model lacks blocks, unless the baseline lacked it too.
        is_quiet &= not (self.job.has_traces and Verdict.UNSUPPORTED in verdicts)
        return is_quiet and result.cell_id not in self._failing_cells

    @cached_property
    def _failing_cells(self) -> set[int]:
        branch = self.job.spec.baseline
        return matrix.failing_cells(self.session, branch) if isinstance(branch, str) else set()

    @cached_property
    def _named(self) -> NamedCases:
        return NamedCases(self._farm, self.session, self.job)

    @cached_property
    def _known_ops(self) -> set[str]:
        return {key.op for key in self.cells}

    def _would_have_run(self, result: Result) -> bool:
        """Whether the baseline's newest job asked for this cell, had its op been in the catalog."""
        cell, newest = result.cell, self.newest_job(result.cell.key.place)
        if self.job.declares(cell.op):
            other = newest or self.named_job
            return other is not None and _lacks(other, cell.op)
        if not newest or not newest.is_complete or newest.rerun_of:
            return False
        spec = newest.spec
        has_op = any(is_glob(text) and glob_matches(text, cell.op) for text in spec.ops)
        op = self._catalog.ops.get(cell.op)
        return (
            has_op
            and op is not None
            and not (spec.classes or spec.cases)
            and asks_for(spec, op, cell.runtime, spec_of(cell))
        )

    def _code(self, result: Result) -> BaselineCode:
        place = result.cell.key.place
        newest = self.newest_job(place)
        if not newest or newest.declares(result.cell.op) != self.job.declares(result.cell.op):
            return BaselineCode.GONE
        if newest.build_id != self.job.build_id or self._is_declared_anew(result.cell.op, newest):
            return (
                BaselineCode.OTHER_BUILD if self._can_install(newest, place) else BaselineCode.GONE
            )
        has_same_flags = self.job.spec.has_flags_of(newest.spec, place.runtime)
        if not (has_same_flags and self.is_newest_code(result)):
            return BaselineCode.GONE
        return BaselineCode.SAME_BUILD if newest.build_id else BaselineCode.SAME_VERSIONS

    def _is_declared_anew(self, op: str, other: Job) -> bool:
        """An op of the job's own is part of its code, as its build is."""
        ours, theirs = (job.own_ops if job.declares(op) else None for job in (self.job, other))
        return bool(ours and theirs and ours.digest != theirs.digest)

    def _can_install(self, other: Job, place: Place) -> bool:
        if not other.spec.build:
            return True
        has_wheels = all(
            self._farm.artifacts.find(wheel.sha256) for wheel in other.spec.build.wheels
        )
        return has_wheels and place.device_model in self._models_that_build

    @cached_property
    def _models_that_build(self) -> set[str]:
        return {
            d.model
            for d in devices.registered(self.session)
            if d.allows_builds and d.health in IN_SERVICE
        }

    def missing(self, ran: Sequence[Result], scope: reruns.Scope) -> list[Result]:
        own = {result.cell.key for result in ran}
        is_asked_for = coverage.filters_of(self.session, self.job)
        return [
            due
            for key, old in self.cells.items()
            if key not in own and is_asked_for(key) and coverage.has_run(old)
            if scope.wants(key.place, spec_of(old.cell)) and (due := self._newest_due(old))
        ]

    def load_for(self, results: Sequence[Result]) -> None:
        """Read at once what assessing them would read one by one."""
        newest = (self.cells.get(each.cell.key) for each in results if self.job.spec.baseline)
        cases.load_lists(self.session, [*results, *filter(None, newest)])

    def _newest_due(self, newest: Result) -> Result | None:
        """A cell's newest result may be of a narrow job, which shares no case with this one."""
        if self._was_due(newest):
            return newest
        older = (old for old in self.history_of(newest) if old is not newest and old.cases)
        return next(filter(self._was_due, older), None)

    def _was_due(self, old: Result) -> bool:
        """Whether the job would have had cases there. A lower level has none in some cells."""
        cell, spec, runtime = spec_of(old.cell), self.job.spec, old.cell.runtime
        if old.job.declares(cell.op) or self.job.declares(cell.op):
            return self._was_own_op_due(old)
        if not (op := self._catalog.ops.get(cell.op)):
            return False
        if cell not in cells_of(op, runtime, [cell.mode]) or not asks_for(spec, op, runtime, cell):
            return False
        if spec.cases:
            return not set(self._named.of(runtime, cell)).isdisjoint(cases.ids(self.session, old))
        if spec.includes_cases_of(old.job.spec):
            return True
        target = Target(
            runtime, cell.mode, old.setup.versions.get(runtime, ""), old.cell.device_kind
        )
        due = cases_of(
            op, cell, target, spec.level, old.job.spec.seed, spec.classes or list(CaseClass)
        )
        return not {case.id for case in due}.isdisjoint(cases.ids(self.session, old))

    def _was_own_op_due(self, old: Result) -> bool:
        """The server can't make its cases, so it goes by the two jobs' levels."""
        sources = self.job.ops_source, old.job.ops_source
        is_of_commits = all(source and source.checkout for source in sources)
        is_gone = not (self.job.declares(old.cell.op) or self.job.spec.cases)
        return is_of_commits and (is_gone or self.job.spec.includes_cases_of(old.job.spec))


def _lacks(job: Job, op: str) -> bool:
    """Whether its own ops were listed, and this is not among them."""
    return job.own_ops is not None and not job.declares(op)


def _undeclared_ops(session: Session, job: Job, catalog: Catalog) -> list[str]:
    """Those that the job asks for and that the project has had, which its commit may have lost."""
    if not job.ops_source:
        return []
    globs = [text.removeprefix(OWN) for text in job.spec.ops]
    gone = (op for op in projects.cell_values(session, job.project, "op") if op not in catalog.ops)
    return [op for op in gone if any(glob_matches(glob, op) for glob in globs)]
