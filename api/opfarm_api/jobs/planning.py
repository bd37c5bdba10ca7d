"""Cutting a job into shards."""

from collections.abc import Callable, Iterator, Sequence

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.jobs.placements import Placement
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.patterns import ANY, CellPattern, Source, glob_matches, is_glob
from opfarm_models.messages.workers import CaseWork, Work
from opfarm_models.tables.jobs import Shard
from opfarm_ops.catalog import Catalog, UnknownOpError
from opfarm_ops.planning import cells_of, estimate_cases
from opfarm_ops.vocabulary import CaseClass, CellSpec, Level

# Some seconds of work on a CPU: long beside a claim, short for a job that waits behind it.
SHARD_CASES = 3000


def op_names(catalog: Catalog, asked: Sequence[str], field: str = "ops") -> list[str]:
    """The catalog's names for these names, aliases and globs."""
    names: list[str] = []
    for text in asked:
        if not is_glob(text):
            try:
                names.append(catalog.resolve(text).name)
            except UnknownOpError as error:
                raise InvalidRequestError(str(error), field) from None
        elif matched := [name for name in catalog.ops if glob_matches(text, name)]:
            names += matched
        else:
            raise InvalidRequestError(f"no op matches {text!r}; `opfarm ops` lists them", field)
    return list(dict.fromkeys(names))


def with_catalog_ops(
    catalog: Catalog, required: list[CellPattern], *, for_suite: bool = False
) -> list[CellPattern]:
    """Follow aliases, and refuse a misspelt op, which would require nothing."""

    def named(pattern: CellPattern) -> CellPattern:
        if is_glob(pattern.op):
            return pattern
        try:
            return pattern.model_copy(update={"op": catalog.resolve(pattern.op).name})
        except UnknownOpError as error:
            if for_suite or pattern.test != ANY or pattern.source not in (ANY, Source.FARM):
                return pattern  # A project's own tests may be of ops that the catalog lacks.
            raise InvalidRequestError(str(error), "require") from None

    return [named(pattern) for pattern in required]


def shards_for(
    catalog: Catalog, spec: JobSpec, target: Placement, keep: Callable[[Placement, CellSpec], bool]
) -> Iterator[Shard]:
    """A shard holds one op, so that its results don't depend on what else the job runs."""
    for name in op_names(catalog, spec.ops):
        cells = [
            cell
            for cell in cells_of(catalog.ops[name], target.runtime, target.modes)
            if (not spec.dtypes or cell.dtype in spec.dtypes)
            and (not spec.checks or cell.check in spec.checks)
            and keep(target, cell)
        ]
        for batch, cases in _batches(cells, spec.level):
            classes = spec.classes or list(CaseClass)
            work = CaseWork(cells=batch, level=spec.level, seed=spec.seed, classes=classes)
            yield shard_on(target, work, weight=cases)


def shard_on(target: Placement, work: Work, weight: int) -> Shard:
    return Shard(
        runtime=target.runtime,
        environment=target.environment,
        device_kind=target.kind,
        device_model=target.model,
        only_devices=target.only_devices,
        work=work,
        weight=weight,
    )


def _batches(cells: list[CellSpec], level: Level) -> Iterator[tuple[list[CellSpec], int]]:
    batch: list[CellSpec] = []
    total = 0
    for cell in cells:
        cases = estimate_cases(cell, level)
        if batch and total + cases > SHARD_CASES:
            yield batch, total
            batch, total = [], 0
        batch.append(cell)
        total += cases
    if batch:
        yield batch, total
