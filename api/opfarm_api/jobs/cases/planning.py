"""Cutting a job's cells into shards."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from opfarm_api.core import op_names
from opfarm_api.core.catalogs import catalog_of
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import traces
from opfarm_api.jobs import placements, reruns
from opfarm_api.jobs.cases.named import NamedCases, ids_like
from opfarm_api.jobs.placements import NoDeviceError, Placement
from opfarm_models.database import Session
from opfarm_models.messages.accuracy import for_ops
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OpsSource
from opfarm_models.messages.patterns import is_glob
from opfarm_models.messages.workers import CaseWork
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.results import Cell
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.planning import cells_of, is_asked_for, weight_of
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType

# Some seconds of work on a CPU: long beside a claim, short for a job that waits behind it.
SHARD_CASES = 3000


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    spec, shards, count = job.spec, list[Shard](), 0
    catalog = catalog_of(farm, job)
    # A baseline's commit may be older than some of the ops.
    expand = op_names.expand_known if job.baseline_only else op_names.expand
    ops = [catalog.ops[name] for name in expand(catalog, spec.ops)]
    if job.ops_source and not ops:
        return []  # It may yet turn out to have lost some.
    fingerprints = {op: catalog.fingerprints[op.family] for op in ops}
    traces.pin_kept(session, job)
    scope, named = reruns.Scope(session, job, spec_of), NamedCases(farm, session, job)
    for placement in placements.choose(session, job, placed(spec), set(fingerprints.values())):
        failed = partial(scope.failed_cases, placement.place)
        ids_of = failed if spec.only_failed_cases else partial(named.of, placement.runtime)
        for some in _sharing_shards(ops, placement):
            cells = [
                cell
                for op in some
                for cell in _cells(op, placement, spec)
                if scope.wants(placement.place, cell) and (not spec.cases or ids_of(cell))
            ]
            count += len(cells)
            for alike in named.apart(placement.runtime, cells):
                for work, cases in _batches(alike, job, ids_of, named.weight):
                    shards.append(placement.shard(job, work, cases, fingerprints[some[0]]))
    if not count and job.rerun_of:
        raise NoDeviceError(f"job {job.rerun_of} lacks nothing that can run now", "devices")
    if not count and spec.cases:
        raise InvalidRequestError(_why_no_case_fits(spec), "cases")
    if not count:
        raise InvalidRequestError(
            "these ops have no cell with these runtimes, dtypes, modes and checks; "
            "`opfarm ops` shows what each has",
            "ops",
        )
    if count > (limit := farm.settings.max_job_cells):
        problem = f"the job has {count} cells, and the limit is {limit}; split it"
        raise InvalidRequestError(problem, "ops")
    _note_ops_left_out(catalog, job, shards)
    return shards


def _why_no_case_fits(spec: JobSpec) -> str:
    names = ("ops", "runtimes", "dtypes", "modes", "checks", "classes")
    given = {name: getattr(spec, name) for name in names if getattr(spec, name)}
    if set(map(op_names.of_case, spec.cases)) <= set(spec.ops):
        del given["ops"]  # They leave out no case.
    filters = "; ".join(f"{name}: {', '.join(values[:10])}" for name, values in given.items())
    if not filters:
        return "no runtime of the job's devices has these calls; `opfarm ops` shows what each has"
    return f"none of them fits the job's filters ({filters}) in a runtime of its devices"


def placed(spec: JobSpec) -> JobSpec:
    """A job of traces needs their runtimes, unless it names others."""
    if spec.runtimes or not spec.traces or traces.untraced(spec):
        return spec
    return spec.model_copy(update={"runtimes": [trace.runtime for trace in spec.traces]})


def _note_ops_left_out(catalog: Catalog, job: Job, shards: list[Shard]) -> None:
    """An op that was asked for by name must not vanish from a green job."""
    works = (shard.work for shard in shards if isinstance(shard.work, CaseWork))
    planned = {cell.op for work in works for cell in work.cells}
    named = op_names.expand_known(catalog, [op for op in job.spec.ops if not is_glob(op)])
    named += [op for op in job.spec.ops if not op_names.expand_known(catalog, [op])]
    if not job.rerun_of and (left_out := [op for op in named if op not in planned]):
        job.add_note(
            f"not run, as no cell fits the job's runtimes and filters: {', '.join(left_out)}"
        )


def _sharing_shards(ops: list[Op], placement: Placement) -> Iterable[list[Op]]:
    """An op has shards of its own, so that its results don't depend on what else the job runs.

    Where runners start slowly a family shares them, since a shard with failures costs a start.
    """
    parts = defaultdict(list)
    for op in ops:
        parts[op.family if placement.starts_slowly else op.name].append(op)
    return parts.values()


def split(job: Job, shard: Shard) -> list[Shard]:
    """A shard for each of its ops, or none if it has only one."""
    assert isinstance(shard.work, CaseWork)
    by_op = defaultdict(list)
    for cell in shard.work.cells:
        by_op[cell.op].append(cell)
    if len(by_op) == 1:
        return []
    named = shard.work.named
    place = (shard.device_kind, shard.device_model, shard.runtime, shard.environment)
    placement = Placement(*place, modes=[], only_devices=shard.only_devices)
    return [
        placement.shard(job, work, cases, shard.fingerprint)
        for cells in by_op.values()
        for work, cases in _batches(cells, job, lambda cell: ids_like(cell, named))
    ]


def _cells(op: Op, placement: Placement, spec: JobSpec) -> Iterator[CellSpec]:
    for cell in cells_of(op, placement.runtime, placement.modes):
        if asks_for(spec, op, placement.runtime, cell):
            yield cell


def asks_for(spec: JobSpec, op: Op, runtime: str, cell: CellSpec) -> bool:
    """Whether the job's filters of mode, dtype and check take in this cell."""
    filters = spec.level, spec.modes, spec.dtypes, op.borrows_spelling(runtime, cell.mode)
    return is_asked_for(cell.mode, cell.dtype, *filters) and cell.check in (spec.checks or Check)


def spec_of(cell: Cell) -> CellSpec:
    return CellSpec(cell.op, cell.variant, DType(cell.dtype), cell.mode, cell.check)


def _batches(
    cells: list[CellSpec],
    job: Job,
    named: Callable[[CellSpec], list[str]],
    weight: Callable[[list[str]], int] = len,
) -> Iterator[tuple[CaseWork, int]]:
    batch: list[CellSpec] = []
    spec, total = job.spec, 0

    def work() -> CaseWork:
        return work_on(batch, job, (case for cell in batch for case in named(cell)))

    for cell in cells:
        cases = weight(named(cell)) + (0 if spec.names_cases else weight_of(cell, spec.level))
        if batch and total + cases > SHARD_CASES:
            yield work(), total
            batch, total = [], 0
        batch.append(cell)
        total += cases
    if batch:
        yield work(), total


def source_of(op: str, job: Job) -> OpsSource | None:
    return job.ops_source if job.declares(op) else None


def work_on(cells: list[CellSpec], job: Job, named: Iterable[str] = ()) -> CaseWork:
    """The cells are all of the job's own ops, or none is."""
    spec = job.spec
    return CaseWork(
        cells=cells,
        source=source_of(cells[0].op, job),
        level=spec.level,
        seed=spec.seed,
        large=spec.large,
        classes=spec.classes or list(CaseClass),
        accuracy=for_ops(spec.accuracy, {cell.op for cell in cells}),
        named=list(dict.fromkeys(named)),
        only_named=spec.names_cases,
    )
