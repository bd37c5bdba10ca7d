"""Cutting a job's cells into shards."""

from collections.abc import Iterator
from dataclasses import astuple

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import placements
from opfarm_api.jobs.placements import Placement
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import CaseWork
from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job, Shard
from opfarm_ops.declaration import Op
from opfarm_ops.planning import cells_of, estimate_cases
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType

# Some seconds of work on a CPU: long beside a claim, short for a job that waits behind it.
SHARD_CASES = 3000


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    """A shard holds one op, so that its results don't depend on what else the job runs."""
    spec, shards, count = job.spec, list[Shard](), 0
    ops = [farm.catalog.ops[name] for name in op_names.expand(farm.catalog, spec.ops)]
    fingerprints = {op: farm.catalog.fingerprints[op.family] for op in ops}
    failed = _failed_cells(session, job)
    for place in placements.choose(session, job, spec, set(fingerprints.values())):
        for op in ops:
            cells = [cell for cell in _cells(op, place, spec) if _is_among(failed, place, cell)]
            count += len(cells)
            for work, cases in _batches(cells, spec):
                shards.append(place.shard(job, work, cases, fingerprints[op]))
    if not count:
        raise InvalidRequestError(
            "these ops have no cell with these runtimes, dtypes, modes and checks; "
            "`opfarm ops` shows what each has",
            "ops",
        )
    if count > (limit := farm.settings.max_job_cells):
        problem = f"the job has {count} cells, and the limit is {limit}; split it"
        raise InvalidRequestError(problem, "ops")
    return shards


def _cells(op: Op, place: Placement, spec: JobSpec) -> Iterator[CellSpec]:
    for cell in cells_of(op, place.runtime, place.modes):
        if cell.dtype in (spec.dtypes or DType) and cell.check in (spec.checks or Check):
            yield cell


def _failed_cells(session: Session, job: Job) -> set[tuple[str, ...]] | None:
    """Those that a rerun is limited to."""
    if job.rerun_of is None:
        return None
    return {
        (c.device_model, c.runtime, c.environment, c.op, c.variant, c.dtype, c.mode, c.check)
        for c in jobs.failed_cells(session, job.rerun_of)
    }


def _is_among(only: set[tuple[str, ...]] | None, place: Placement, cell: CellSpec) -> bool:
    return only is None or (place.model, place.runtime, place.environment, *astuple(cell)) in only


def _batches(cells: list[CellSpec], spec: JobSpec) -> Iterator[tuple[CaseWork, int]]:
    batch: list[CellSpec] = []
    total = 0
    for cell in cells:
        cases = estimate_cases(cell, spec.level)
        if batch and total + cases > SHARD_CASES:
            yield work_on(batch, spec), total
            batch, total = [], 0
        batch.append(cell)
        total += cases
    if batch:
        yield work_on(batch, spec), total


def work_on(cells: list[CellSpec], spec: JobSpec) -> CaseWork:
    classes = spec.classes or list(CaseClass)
    return CaseWork(cells=cells, level=spec.level, seed=spec.seed, classes=classes)
