"""What a baseline knows of a suite's tests, and which of them a job has lost."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from opfarm_api.gate.baselines import Baseline
from opfarm_api.gate.cells import CellBaseline
from opfarm_api.gate.changes import BaselineCode
from opfarm_api.jobs import coverage, reruns
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import glob_matches, is_glob, path_matches
from opfarm_models.messages.reports import Symptom
from opfarm_models.queries import cases, projects, shards, suites
from opfarm_models.tables.results import Place, Result
from opfarm_ops.catalog import Catalog
from opfarm_ops.vocabulary import Verdict

_OTHER_FLAGS = "some of the baseline's files ran with other flags, and there only its passes count"


class SuiteBaseline(Baseline):
    def of_cell(self, result: Result) -> CellBaseline:
        """A test is known by its id, since one that dies early tells no op or dtype.

        A sound file has no result of its own, so one of its passing tests stands for it.
        """
        place, test = result.cell.key.place, result.cell.variant
        file = suites.file_of(test)
        in_file = self._files.get((place, file), {})
        old = in_file.get(test)
        if not old and test == file:
            old = next((each for each in in_file.values() if each.verdict is Verdict.PASS), None)
        known = self._by_own_flags(old, result) if old else {}
        has_run = any(each.verdict is not Verdict.ERROR for each in in_file.values())
        is_new = not old and (has_run or self._would_have_run(place, file))
        return CellBaseline(known, BaselineCode.GONE, is_new=is_new)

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
    def _files(self) -> dict[tuple[Place, str], dict[str, Result]]:
        """The newest result of each test, by file."""
        found: dict[tuple[Place, str], dict[str, Result]] = defaultdict(dict)
        for old in sorted(self.cells.values(), key=lambda each: each.order):
            found[old.cell.key.place, suites.file_of(old.cell.variant)][old.cell.variant] = old
        return found

    def _would_have_run(self, place: Place, file: str) -> bool:
        newest = self.named_job or self.newest_job(place)
        if not newest or not newest.is_complete or newest.rerun_of:
            return False
        has_place = place in shards.places_of(self.session, newest.id) or newest.pruned
        return has_place and newest.spec.suite == self.job.spec.suite and _names(newest.spec, file)

    def missing(self, catalog: Catalog, ran: Sequence[Result], scope: reruns.Scope) -> list[Result]:
        """The tests that a file no longer has, and those of a file that is gone."""
        spec = self.job.spec
        namer = Namer(catalog, projects.settings_of(self.session, self.job.project).naming)
        asked = [text if is_glob(text) else namer.op_called(text) for text in spec.ops]
        own = {(each.cell.key.place, each.cell.variant): each for each in ran}
        own_files = {(place, suites.file_of(test)) for place, test in own}

        def is_lost(old: Result) -> bool:
            place, test = old.cell.key.place, old.cell.variant
            file = suites.file_of(test)
            # A file with a result of its own has answered for the tests that it did not reach.
            whole = own.get((place, file))
            if (
                test == file
                or (place, test) in own
                or (whole and whole.verdict is not Verdict.PASS)
            ):
                return False
            if old.job.spec.suite != spec.suite or self._files[place, file][test] is not old:
                return False
            has_op = any(glob_matches(glob, namer.name(file, "", {}).op) for glob in asked)
            was_due = (has_op or _names(spec, file)) and scope.wants(place, file)
            return was_due or (place, file) in own_files

        return list(filter(is_lost, coverage.missing_cells(self.session, self.job, self, ran)))


def _names(spec: JobSpec, file: str) -> bool:
    return not (spec.ops or spec.files) or path_matches(file, spec.files)
