"""A timing's shards, each of one op.

A shard waits for one build, and a comparison needs two on one host. So a first shard has the
baseline's build and does nothing, and the timing then goes to the host that ran it.
"""

from collections.abc import Iterator

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import placements
from opfarm_api.jobs.cases import planning
from opfarm_api.jobs.cases.named import NamedCases
from opfarm_api.jobs.eligibility import suits
from opfarm_api.jobs.placements import Placement
from opfarm_api.jobs.timings.baseline import baseline_at
from opfarm_models.database import Session
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.workers import CaseWork, TimedBaseline, TimingWork
from opfarm_models.queries import devices
from opfarm_models.tables.jobs import Job, Purpose, Shard
from opfarm_ops import timed_cases
from opfarm_ops.declaration import Op
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import CellSpec, Check, DType

MAX_TIMED_CASES = 10_000
# Each takes a second or so, and other jobs wait meanwhile.
_SHARD_CASES = 30
_MODE = "eager"


def plan(farm: Farm, session: Session, job: Job) -> list[Shard]:
    spec, catalog = job.spec, farm.catalog
    assert spec.timing
    ops = [catalog.ops[name] for name in op_names.expand(catalog, spec.ops)]
    fingerprints = {op: catalog.fingerprints[op.family] for op in ops}
    named = NamedCases(farm, session, job) if spec.cases else None
    places = placements.choose(session, job, planning.placed(spec), set(fingerprints.values()))
    parts = [
        (placement, fingerprints[op], work)
        for placement in places
        for op in ops
        for work in _works(job, _cells(op, placement, spec), named, placement.runtime)
    ]
    if not (count := sum(_most_cases(work) for *_, work in parts)):
        problem = "nothing fits the job's runtimes and filters; `opfarm ops` shows what each op has"
        raise InvalidRequestError(problem, "cases" if spec.cases else "ops")
    if count > MAX_TIMED_CASES:
        problem = f"the job has {count:,} cases to time, and the limit is {MAX_TIMED_CASES:,}"
        raise InvalidRequestError(f"{problem}; split it", "ops")
    asked = places if spec.baseline else []
    baselines = {each.place: baseline_at(farm, session, job, each.place) for each in asked}
    shards = []
    for placement, fingerprint, cases in parts:
        baseline = baselines.get(placement.place)
        work = TimingWork(
            cases=cases, threshold=spec.timing.threshold, comparisons=count, baseline=baseline
        )
        shard = placement.shard(job, work, _most_cases(cases), fingerprint)
        shards.append(_installing_baseline(session, job, shard, work) or shard)
    return shards


def _cells(op: Op, placement: Placement, spec: JobSpec) -> list[CellSpec]:
    """Unless the job says otherwise, one: the forward call in float32, in eager mode."""
    # A runtime that was named is told why it is not timed.
    unnamed = [_MODE] if _MODE in placement.modes else placement.modes[: bool(spec.runtimes)]
    cells = cells_of(op, placement.runtime, placement.modes if spec.modes else unnamed)
    if spec.cases:
        return [cell for cell in cells if planning.asks_for(spec, op, placement.runtime, cell)]
    dtypes = spec.dtypes or [DType.FLOAT32 if DType.FLOAT32 in op.dtypes else op.dtypes[0]]
    cells = [c for c in cells if c.dtype in dtypes and c.check in (spec.checks or [Check.FORWARD])]
    variant = DType.FLOAT16 if DType.FLOAT16 in op.variants else next(iter(op.variants), "")
    return [cell for cell in cells if spec.dtypes or cell.variant == variant]


def _works(
    job: Job, cells: list[CellSpec], named: NamedCases | None, runtime: str
) -> Iterator[CaseWork]:
    if not named:
        size = _SHARD_CASES // timed_cases.MOST_CASES
        yield from (
            planning.work_on(cells[at : at + size], job) for at in range(0, len(cells), size)
        )
        return
    for mode in dict.fromkeys(cell.mode for cell in cells):
        pairs = [
            (cell, case) for cell in cells if cell.mode == mode for case in named.of(runtime, cell)
        ]
        for at in range(0, len(pairs), _SHARD_CASES):
            own, ids = zip(*pairs[at : at + _SHARD_CASES], strict=True)
            yield planning.work_on(list(dict.fromkeys(own)), job, ids)


def _most_cases(work: CaseWork) -> int:
    return len(work.named) or timed_cases.MOST_CASES * len(work.cells)


def _installing_baseline(
    session: Session, job: Job, shard: Shard, work: TimingWork
) -> Shard | None:
    if not (work.baseline and work.baseline.build):
        return None
    if (build_id := session.get_one(Job, work.baseline.job).build_id) == job.build_id:
        return None
    first = placements.shard_like(
        job, shard, work.model_copy(update={"only_installs": True}), shard.weight
    )
    first.build_id, first.purpose = build_id, Purpose.CONTROL
    if can_ever_run(session, job, first):
        return first
    return without_baseline(
        job, shard, work, f"no {shard.device_model} that it may use allows builds"
    )


def on_same_host(session: Session, job: Job, first: Shard, work: TimingWork, host: str) -> Shard:
    """As a control, it is given up if the host leaves."""
    shard = _following(job, first, work, work.baseline)
    own = devices.registered(session, host=host)
    shard.only_devices = [device.id for device in own if suits(device, job, first)]
    shard.purpose = Purpose.CONTROL
    return shard


def without_baseline(job: Job, first: Shard, work: TimingWork, reason: str) -> Shard:
    assert work.baseline
    missing = f"the build of job {work.baseline.job} can't be run: {reason}"
    return _following(job, first, work, TimedBaseline(job=work.baseline.job, missing=missing))


def can_ever_run(session: Session, job: Job, shard: Shard) -> bool:
    return any(suits(each, job, shard) for each in devices.of_model(session, shard.device_model))


def _following(job: Job, first: Shard, work: TimingWork, baseline: TimedBaseline | None) -> Shard:
    timing = work.model_copy(update={"only_installs": False, "baseline": baseline})
    return placements.shard_like(job, first, timing, _most_cases(work.cases))
