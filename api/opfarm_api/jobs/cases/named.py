"""The cases that a job runs by their ids: those that it names, or those that its project keeps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from opfarm_api.core import case_ids, op_names
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OWN
from opfarm_models.queries import cases, kept_cases
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result
from opfarm_ops.named_cases import cell_of, named_case
from opfarm_ops.vocabulary import CaseClass, CellSpec


def spelt_out(farm: Farm, spec: JobSpec, *, has_own_ops: bool) -> JobSpec:
    """With each id as the farm writes it, and with the cases' ops if it names none."""
    # Only a worker can read those of the job's own ops.
    names = [op_names.of_case(case) for case in spec.cases]
    own = op_names.own_patterns(farm.catalog, names) if has_own_ops else []
    unread = [case for case, name in zip(spec.cases, names, strict=True) if OWN + name in own]
    found = case_ids.read(farm.catalog, spec.cases, but=unread)
    ids = [*(case.id for case in found), *dict.fromkeys(unread)]
    ops = spec.ops or list(dict.fromkeys(map(op_names.of_case, ids)))
    return spec.model_copy(update={"cases": ids, "ops": ops})


def ids_like(cell: CellSpec, ids: Iterable[str]) -> list[str]:
    """Those of its op and dtype. A worker picks out the cell's own."""
    return [case for case in ids if case.startswith(f"{cell.op}:{cell.dtype}")]


class NamedCases:
    def __init__(self, farm: Farm, session: Session, job: Job) -> None:
        self._by_cell: dict[CellSpec, list[str]] = defaultdict(list)
        self._of_own_ops: list[str] = []
        for text in job.spec.cases or kept_cases.ids(session, job.project):
            if job.declares(op_names.of_case(text)):
                self._of_own_ops.append(text)
                continue
            try:
                case = named_case(text, farm.catalog)
            except ValueError as error:
                job.add_note(f"a case no longer fits the op catalog, and is left out: {error}")
                continue
            if case.case_class in (job.spec.classes or CaseClass):
                self._by_cell[cell_of(case, mode="")].append(text)

    def of(self, cell: CellSpec) -> list[str]:
        """An id names no mode, so a case is of its op's cell in each."""
        return self._by_cell.get(replace(cell, mode="")) or ids_like(cell, self._of_own_ops)


def note_left_out(session: Session, job: Job, results: Sequence[Result]) -> None:
    """A case that was asked for must not vanish from a green job."""
    if not job.spec.cases or job.rerun_of:
        return
    ran = {case for result in results for case in cases.ids(session, result)}
    if left_out := [case for case in job.spec.cases if case not in ran]:
        job.add_note(
            f"{counted(len(left_out), 'case')} did not fit the job's runtimes, modes and filters, "
            f"and did not run. The first is {left_out[0]}"
        )
