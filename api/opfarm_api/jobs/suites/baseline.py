"""What a baseline knows of a suite's tests, and which of them a job has lost."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from opfarm_api.gate.baselines import Baseline
from opfarm_api.gate.cells import CellBaseline
from opfarm_api.gate.changes import BaselineCode
from opfarm_api.jobs import coverage, reruns
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import glob_matches, is_glob, path_matches
from opfarm_models.messages.reports import Symptom
from opfarm_models.queries import cases, projects, results, shards, suites
from opfarm_models.queries.briefs import Brief
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Place, Result
from opfarm_ops.catalog import Catalog
from opfarm_ops.vocabulary import Verdict

_OTHER_FLAGS = "some of the baseline's files ran with other flags, and there only its passes count"


class SuiteBaseline(Baseline):
    """It holds the baseline's results in brief, and reads whole only those that it must."""

    def __init__(self, session: Session, job: Job) -> None:
        super().__init__(session, job)
        self._whole: dict[int, Result] = {}
        self._spec_of = cache(lambda job_id: session.get_one(Job, job_id).spec)
        self._ran_alike = cache(lambda id_, at: job.spec.has_flags_of(self._spec_of(id_), at))
        self._was_due = cache(self._would_have_run)

    def is_unchanged_pass(self, own: Brief) -> bool:
        """Whether it passed, and the baseline has nothing else to say of it."""
        if own.verdict is not Verdict.PASS:
            return False
        old = self._counterpart(own.place, own.variant) if self.job.spec.baseline else None
        return not old or (
            old.verdict is Verdict.PASS
            and old.case_list == own.case_list
            and self._ran_alike(old.job_id, old.runtime)
        )

    def load_for(self, own: Sequence[Result]) -> None:
        """Read the results that `of_cell` will compare these with."""
        cells = (each.cell for each in own if self.job.spec.baseline)
        olds = (self._counterpart(cell.key.place, cell.variant) for cell in cells)
        loaded = results.rows_to_review(self.session, {old.id for old in olds if old})
        self._whole |= {old.id: old for old in loaded}
        cases.load_lists(self.session, [*own, *loaded])

    def of_cell(self, result: Result) -> CellBaseline:
        place, test = result.cell.key.place, result.cell.variant
        if old := self._counterpart(place, test):
            return CellBaseline(self._by_own_flags(self._whole[old.id], result), BaselineCode.GONE)
        file = suites.file_of(test)
        in_file = self._files.get((place, file), {})
        has_run = any(each.verdict is not Verdict.ERROR for each in in_file.values())
        return CellBaseline({}, BaselineCode.GONE, is_new=has_run or self._was_due(place, file))

    def _counterpart(self, place: Place, test: str) -> Brief | None:
        """A test is known by its id, since one that dies early tells no op or dtype.

        A sound file has no result of its own, so one of its passing tests stands for it.
        """
        file = suites.file_of(test)
        in_file = self._files.get((place, file), {})
        if test in in_file or test != file:
            return in_file.get(test)
        return next((each for each in in_file.values() if each.verdict is Verdict.PASS), None)

    def _by_own_flags(self, old: Result, result: Result) -> dict[str, Symptom]:
        """A test's case names its flags. Under other flags, only a pass counts."""
        [case] = cases.ids(self.session, result)
        if old.case_list != result.case_list:
            self.job.add_note(_OTHER_FLAGS)
            if old.verdict is Verdict.PASS:
                return {case: Symptom(verdict=Verdict.PASS)}
        known = self.cases_of(old, result)
        return {case: known[case][0]} if case in known else {}

    @cached_property
    def _files(self) -> dict[tuple[Place, str], dict[str, Brief]]:
        """The newest result of each test, by file."""
        found: dict[tuple[Place, str], dict[str, Brief]] = defaultdict(dict)
        for old in reversed(self.cells_in_brief()):
            found[old.place, suites.file_of(old.variant)][old.variant] = old
        return found

    def _would_have_run(self, place: Place, file: str) -> bool:
        newest = self.named_job or self.newest_job(place)
        if not newest or not newest.is_complete or newest.rerun_of:
            return False
        has_place = place in shards.places_of(self.session, newest.id) or newest.pruned
        return has_place and newest.spec.suite == self.job.spec.suite and _names(newest.spec, file)

    def missing(self, catalog: Catalog, ran: Sequence[Brief], scope: reruns.Scope) -> list[Result]:
        """The tests that a file no longer has, and those of a file that is gone."""
        spec = self.job.spec
        namer = Namer(catalog, projects.settings_of(self.session, self.job.project).naming)
        asked = [text if is_glob(text) else namer.op_called(text) for text in spec.ops]
        own: dict[tuple[Place, str], dict[str, Verdict]] = defaultdict(dict)
        for each in ran:
            own[each.place, suites.file_of(each.variant)][each.variant] = each.verdict

        def is_due(place: Place, file: str) -> bool:
            if (place, file) in own:
                # A file with a result of its own has answered for the tests that it did not reach.
                return own[place, file].get(file, Verdict.PASS) is Verdict.PASS
            has_op = any(glob_matches(glob, namer.name(file, "", {}).op) for glob in asked)
            return (has_op or _names(spec, file)) and scope.wants(place, file)

        is_asked_for = coverage.filters_of(self.session, self.job)
        lost = [
            old.id
            for (place, file), tests in self._files.items()
            if is_due(place, file)
            for old in map(tests.__getitem__, tests.keys() - own.get((place, file), ()) - {file})
            if self._spec_of(old.job_id).suite == spec.suite and is_asked_for(old.key)
        ]
        return list(filter(coverage.has_run, results.rows_to_review(self.session, lost)))


def _names(spec: JobSpec, file: str) -> bool:
    return not (spec.ops or spec.files) or path_matches(file, spec.files)
