"""The cases that a job runs by their ids: those that it names, or those that its project keeps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from opfarm_api.core import case_ids, op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import traces
from opfarm_api.gate.traces import JobTraces
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import MAX_CASES, JobSpec
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.traces import Trace
from opfarm_models.queries import cases, kept_cases
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result
from opfarm_ops.id_errors import CaseIdError
from opfarm_ops.named_cases import cell_of, named_case
from opfarm_ops.vocabulary import CaseClass, CellSpec

# This many input elements take as long as an ordinary case does.
_ELEMENTS_PER_CASE = 5000


def spelt_out(farm: Farm, spec: JobSpec, *, has_own_ops: bool) -> JobSpec:
    """With each id as the farm writes it, and with the cases' ops if it names none."""
    unread = _of_own_ops(farm, spec.cases) if has_own_ops else []
    found = case_ids.read(farm.catalog, spec.cases, but=unread)
    ids = [*(case.id for case in found), *dict.fromkeys(unread)]
    ops = spec.ops or list(dict.fromkeys(map(op_names.of_case, ids)))
    return spec.model_copy(update={"cases": ids, "ops": ops})


def with_traced_cases(farm: Farm, spec: JobSpec, *, has_own_ops: bool) -> JobSpec:
    """With its traces spelt out, and with their ids after its `cases`."""
    if spec.suite or spec.explore:
        raise InvalidRequestError("a suite or an exploration runs no traces", "traces")
    spelt: dict[str, Trace] = {}
    for at, trace in enumerate(spec.traces):
        if trace.name in spelt:
            problem = f"two traces are named {trace.name}; give each a name of its own"
            raise InvalidRequestError(problem, f"traces.{at}.name")
        unread = _of_own_ops(farm, [call.case for call in trace.calls]) if has_own_ops else []
        spelt[trace.name] = traces.spelt_out(farm.catalog, trace, f"traces.{at}", but=unread)
    traced = {call.case: None for trace in spelt.values() for call in trace.calls}
    if (count := len({*spec.cases, *traced})) > MAX_CASES:
        problem = f"these are {count:,} cases, and the limit is {MAX_CASES:,}"
        raise InvalidRequestError(problem, "traces")
    return spec.model_copy(update={"traces": [*spelt.values()], "cases": [*spec.cases, *traced]})


def _of_own_ops(farm: Farm, ids: Sequence[str]) -> list[str]:
    """Only a worker can read these."""
    names = [op_names.of_case(case) for case in ids]
    own = op_names.own_patterns(farm.catalog, names)
    return [case for case, name in zip(ids, names, strict=True) if OWN + name in own]


def ids_like(cell: CellSpec, ids: Iterable[str]) -> list[str]:
    """Those of its op and dtype. A worker picks out the cell's own."""
    return [case for case in ids if case.startswith(f"{cell.op}:{cell.dtype}")]


def ids_by_mode(session: Session, job: Job, runtime: str) -> Callable[[str], list[str]]:
    """It reads the job's traces and kept cases once, and only if it is asked."""

    @cache
    def read() -> tuple[list[str], JobTraces]:
        return _in_every_mode(session, job), JobTraces(session, job)

    def ids_in(mode: str) -> list[str]:
        in_every_mode, traced = read()
        return [*in_every_mode, *traced.ids_in(runtime, mode)]

    return ids_in


def _in_every_mode(session: Session, job: Job) -> list[str]:
    return traces.untraced(job.spec) if job.spec.cases else kept_cases.ids(session, job.project)


class NamedCases:
    def __init__(self, farm: Farm, session: Session, job: Job) -> None:
        self._traces = JobTraces(session, job)
        self._in_every_mode = dict.fromkeys(_in_every_mode(session, job))
        self._by_cell: dict[CellSpec, list[str]] = defaultdict(list)
        self._of_own_ops: list[str] = []
        self._sizes: dict[str, int] = {}
        traced = {call.case: None for each in self._traces.all for call in each.trace.calls}
        for text in self._in_every_mode | traced:
            if job.declares(op_names.of_case(text)):
                self._of_own_ops.append(text)
                continue
            try:
                case = named_case(text, farm.catalog)
            except CaseIdError as error:
                left_out = "a case no longer fits the op catalog, and is left out"
                job.add_note(f"{left_out}: {text[:200]}: {error.problem}")
                continue
            if case.case_class in (job.spec.classes or CaseClass):
                self._by_cell[cell_of(case, mode="")].append(text)
                self._sizes[text] = case.size

    def of(self, runtime: str, cell: CellSpec) -> list[str]:
        """An id names no mode, so a case is of its op's cell in each, unless it is a trace's."""
        ids = self._by_cell.get(replace(cell, mode="")) or ids_like(cell, self._of_own_ops)
        traced = self._traces.ids_in(runtime, cell.mode)
        return [case for case in ids if case in self._in_every_mode or case in traced]

    def weight(self, ids: Iterable[str]) -> int:
        """Their work, in ordinary cases."""
        return sum(1 + self._sizes.get(case, 0) // _ELEMENTS_PER_CASE for case in ids)

    def apart(self, runtime: str, cells: list[CellSpec]) -> list[list[CellSpec]]:
        """A worker runs a shard's ids in all its modes, so a trace's mode has shards of its own."""
        modes = {cell.mode for cell in cells if self._has_traced(runtime, cell)}
        return [[cell for cell in cells if (cell.mode in modes) is side] for side in (True, False)]

    def _has_traced(self, runtime: str, cell: CellSpec) -> bool:
        return any(case not in self._in_every_mode for case in self.of(runtime, cell))


def note_left_out(session: Session, job: Job, results: Sequence[Result]) -> None:
    """A case that was asked for must not vanish from a green job."""
    if not job.spec.cases or job.rerun_of:
        return
    ran = {case for result in results for case in cases.ids(session, result)}
    if left_out := [case for case in traces.untraced(job.spec) if case not in ran]:
        job.add_note(
            f"{counted(len(left_out), 'case')} did not fit the job's runtimes, modes and filters, "
            f"and did not run. The first is {left_out[0]}"
        )
