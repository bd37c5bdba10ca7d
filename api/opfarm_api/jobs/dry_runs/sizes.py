"""How many cases a plan has, and about how long they take."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median

from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.dry_runs import PlannedPlace
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.workers import CaseWork
from opfarm_models.queries import durations
from opfarm_models.tables.results import Place
from opfarm_ops.cases import Case, case_from_id, cases_of
from opfarm_ops.long_cases import long_cases
from opfarm_ops.modes import mode_named
from opfarm_ops.named_cases import cell_of
from opfarm_ops.planning import estimate_cases
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec

# Making the cases of this many cells takes a few seconds.
MOST_COUNTED_CELLS = 500


@dataclass(frozen=True)
class Assigned:
    """The work of one place. `measure` fills in the rest of `place`."""

    place: PlannedPlace
    device_kind: str
    version: str
    works: list[CaseWork]
    # Of a suite, each with its seconds if they are known.
    files: dict[str, float | None]

    @property
    def where(self) -> Place:
        return Place(self.place.device_model, self.place.runtime, self.place.environment)


@dataclass
class Measured:
    is_counted: bool
    # The number of cases in each of an op's cells.
    by_op: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    # The ids that shards name, and that some runtime and mode has.
    named: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    seconds: float | None = None


def measure(farm: Farm, session: Session, assigned: Sequence[Assigned]) -> Measured:
    works = [work for each in assigned for work in each.works]
    regular = sum(len(work.cells) for work in works if not work.only_named)
    measured = Measured(is_counted=regular <= MOST_COUNTED_CELLS)
    for each in assigned:
        if each.works:
            _measure_cells(farm, session, each, measured)
        elif each.files:
            _measure_files(each, measured)
    if any(mode_named(cell.mode).only_if_decomposed for work in works for cell in work.cells):
        measured.notes.append("a prim mode runs only the calls that the framework decomposes")
    by_model = Counter[str]()  # A model's runtimes share its devices.
    for each in assigned:
        by_model[each.place.device_model] += round(1000 * (each.place.seconds or 0))
    if assigned and all(each.place.seconds is not None for each in assigned):
        measured.seconds = max(by_model.values()) / 1000
    return measured


def _measure_cells(farm: Farm, session: Session, each: Assigned, measured: Measured) -> None:
    by_shard = [dict(_counts(farm, each, work, measured)) for work in each.works]
    counts = {cell: count for shard in by_shard for cell, count in shard.items()}
    for cell, count in counts.items():
        measured.by_op[cell.op].append(count)
    place = each.place
    place.cells, place.cases = len(counts), sum(counts.values())
    place.modes = list(dict.fromkeys(cell.mode for cell in counts))
    known = durations.seconds_per_case(session, each.where, {cell.op for cell in counts})
    by_mode = defaultdict(list)
    for cell, seconds in known.items():
        by_mode[cell.mode].append(seconds)
    if not by_mode.keys() >= set(place.modes):
        return
    usual = {mode: median(times) for mode, times in by_mode.items()}
    place.seconds = _shared_out(
        [sum(n * known.get(c, usual[c.mode]) for c, n in shard.items()) for shard in by_shard],
        place,
    )
    if new := counts.keys() - known.keys():
        cells = f"{counted(len(new), 'cell')} of {place.runtime} on {place.device_model}"
        measured.notes.append(f"no history for {cells}; they are taken to be like the others")


def _measure_files(each: Assigned, measured: Measured) -> None:
    each.place.files, each.place.shards = list(each.files), len(each.files)
    if times := [seconds for seconds in each.files.values() if seconds]:
        each.place.seconds = _shared_out(
            [s or median(times) for s in each.files.values()], each.place
        )


def _shared_out(shards: Sequence[float], place: PlannedPlace) -> float:
    """A shard runs on one device."""
    return max(sum(shards) / (len(place.devices) or 1), *shards)


def _counts(
    farm: Farm, each: Assigned, work: CaseWork, measured: Measured
) -> Iterator[tuple[CellSpec, int]]:
    """As a worker lists them. A cell with no case does not exist."""
    named = defaultdict(list)
    for text in work.named:
        with suppress(ValueError):  # The catalog may have changed since the case failed.
            case = case_from_id(text, farm.catalog)
            named[cell_of(case, mode="")].append(case)
    for cell in work.cells:
        target = Target(each.place.runtime, cell.mode, each.version, each.device_kind)
        ids = {case.id for case in named[replace(cell, mode="")] if _exists(case, target)}
        measured.named |= ids
        typical = 0
        if not work.only_named and measured.is_counted:
            own = cases_of(
                farm.catalog.ops[cell.op], cell, target, work.level, work.seed, work.classes
            )
            ids |= {case.id for case in own + long_cases(own, target, work.level, large=False)}
        elif not work.only_named:
            typical = estimate_cases(cell, work.level)
        if count := len(ids) + typical:
            yield cell, count


def _exists(case: Case, target: Target) -> bool:
    try:
        return case.exists_on(target)
    except Exception:  # A spelling may raise anything on a mistyped call, which is then an `error`.
        return True
