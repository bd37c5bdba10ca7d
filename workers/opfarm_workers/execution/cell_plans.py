"""Which cases each cell of a shard has: those of its level, and those that the shard names."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.cases import Case, case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.long_cases import long_cases
from opfarm_ops.named_cases import cell_of
from opfarm_ops.vocabulary import CellSpec, Verdict
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_results import farm_error
from opfarm_workers.execution.case_runs import CaseRun, accuracy_of
from opfarm_workers.execution.cell_results import CellRecord


class CellPlanner:
    def __init__(self, work: CaseWork, backend: Backend) -> None:
        self._work = work
        self._backend = backend
        # Reports for the cells whose cases can't be listed.
        self.unlisted: list[CellReport] = []
        self._named: dict[CellSpec, list[Case]] = defaultdict(list)
        for text in work.named:
            with suppress(ValueError):  # The job has a note on a kept case that can't be read.
                if (case := case_from_id(text, load_catalog())).case_class in work.classes:
                    self._named[cell_of(case, mode="")].append(case)

    def record_for(self, cell: CellSpec) -> CellRecord | None:
        """None if the cell has no case."""
        if cell.mode not in self._backend.describe().modes:  # a job's build may be an older release
            return None
        work, target = self._work, self._backend.target(cell.mode)
        try:
            op = load_catalog().resolve(cell.op)
            level = work.level, work.seed, work.classes
            own = [] if work.only_named else cases_of(op, cell, target, *level)
            own += long_cases(own, target, work.level, large=work.large)
        except Exception as error:  # an op may come from a user's file
            self.unlisted.append(_without_cases(cell, error))
            return None
        accuracy = accuracy_of(work.accuracy, cell.op, cell.dtype)
        runs, errors = [CaseRun(case, target, accuracy) for case in own], []
        named = self._named.get(replace(cell, mode=""), [])
        listed = {case.id for case in own} if named else set()
        further = (case for case in named if case.id not in listed)
        for run in (CaseRun(case, target, accuracy, is_named=True) for case in further):
            try:
                if not run.case.exists_on(target):
                    continue
            except Exception as error:
                errors.append(farm_error(run, f"{run.case.id} is no valid call: {error!r}"))
            runs.append(run)
        record = CellRecord(cell, runs)
        for each in errors:
            record.add(each)
        return record if runs else None


def _without_cases(cell: CellSpec, error: Exception) -> CellReport:
    name = f"{cell.op}:{cell.dtype}"
    reason = f"could not list the cases of {cell.op}: {error!r}"
    return CellReport(
        **vars(cell), case_ids=[name], not_passed={name: Verdict.ERROR}, reason=reason
    )
