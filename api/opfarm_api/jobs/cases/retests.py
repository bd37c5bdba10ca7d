"""Asking for more runs of the cases that would block a job, and only of those."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opfarm_api.gate.baselines import Baseline
from opfarm_api.gate.cells import Assessment
from opfarm_api.gate.changes import Request
from opfarm_api.gate.review import Review
from opfarm_api.jobs.cases.planning import source_of, spec_of, work_on
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.jobs.placements import Placement
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.workers import CaseWork
from opfarm_models.queries import devices, shards
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Purpose, Shard
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, WRONG

# How often a case is run on another chip.
CHIP_CHECK_RUNS = 3
_MEMBERS_CHECKED = 2
# One proven case is enough to block, so an op's cases are retested a few at first.
_CASES_AT_FIRST = 3


@dataclass(frozen=True)
class _Run:
    result: Result
    case: str
    purpose: Purpose
    times: int


def shards_for(
    session: Session,
    job: Job,
    review: Review,
    baseline: Baseline,
    assessments: Sequence[Assessment],
) -> list[Shard]:
    """Empty once the gate needs no more. Requests that are not worth running are settled."""
    registered = devices.registered(session)
    by_op = defaultdict(list)
    for each in assessments:
        by_op[each.result.cell.op, each.result.cell.key.place].append(each)
    fingerprints = (
        shards.fingerprints_by_op(session, job.id) if any(map(_is_open, assessments)) else {}
    )

    def build(runs: Iterable[_Run]) -> list[Shard]:
        return list(_shards(job, baseline, registered, fingerprints, runs))

    found = []
    for cells in by_op.values():
        _settle_unproven(cells)
        wanted = list(_requested(cells, review))
        checks = build(_chip_checks(cells, wanted, review))
        found += [each for each in checks if can_be_run(registered, job, each)] or build(wanted)
    return found


def _is_open(each: Assessment) -> bool:
    return bool(each.requests or each.blocking or each.unknown)


def _requested(cells: Sequence[Assessment], review: Review) -> Iterator[_Run]:
    repeated = []
    for each in cells:
        for case, request in each.requests.items():
            if request.retests > 1:
                repeated.append((each, case))
            else:
                yield from _runs(each.result, case, request)
    rows = (row for each in cells for row in review.attempts.get(each.result.id, []))
    if not any(row.purpose is Purpose.RETEST for row in rows):
        repeated.sort(key=lambda pair: not _is_confirmed(pair[0].result, pair[1]))
        del repeated[_CASES_AT_FIRST:]
    for each, case in repeated:
        yield from _runs(each.result, case, each.requests[case])


def _settle_unproven(cells: Sequence[Assessment]) -> None:
    """Once an op blocks the job, retesting its other cases would change only their labels."""
    if not any(each.blocking and not WRONG.isdisjoint(each.result.counts) for each in cells):
        return
    for each in cells:
        for case in [case for case, request in each.requests.items() if request.retests > 1]:
            del each.requests[case]
            is_new = _is_confirmed(each.result, case)
            each.changes[case] = Change.NEW if is_new else Change.UNKNOWN
            (each.blocking if is_new else each.unknown).add(case)


def _is_confirmed(result: Result, case: str) -> bool:
    return any(
        group.summary.confirmed and case in group.summary.case_ids for group in result.failures
    )


def _runs(result: Result, case: str, request: Request) -> Iterator[_Run]:
    for purpose, times in ((Purpose.RETEST, request.retests), (Purpose.CONTROL, request.controls)):
        if times:
            yield _Run(result, case, purpose, times)


def _chip_checks(
    cells: Sequence[Assessment], wanted: Sequence[_Run], review: Review
) -> Iterator[_Run]:
    """Before a cell is retested or blocks, its failures are tried on another chip."""
    for each in cells:
        result = each.result
        if any(row.purpose is Purpose.CHIP_CHECK for row in review.attempts.get(result.id, [])):
            continue
        retested = {
            run.case for run in wanted if run.result is result and run.purpose is Purpose.RETEST
        }
        suspects, is_required = each.blocking | each.unknown | retested, review.is_required(result)
        for failure in (group.summary for group in result.failures):
            members = [case for case in failure.case_ids if is_required or case in suspects]
            if members and failure.verdict in KERNEL_FAULTS and not failure.depends_on:
                for case in dict.fromkeys([failure.case_id, *members[:_MEMBERS_CHECKED]]):
                    yield _Run(result, case, Purpose.CHIP_CHECK, CHIP_CHECK_RUNS)


def _shards(
    job: Job,
    baseline: Baseline,
    registered: Sequence[Device],
    fingerprints: dict[str, str | None],
    runs: Iterable[_Run],
) -> Iterator[Shard]:
    # A case's id names no mode, so each mode has a shard of its own.
    batches = defaultdict(list)
    for run in runs:
        batches[run.purpose, run.times, run.result.cell.mode, run.result.setup.chip].append(run)
    for (purpose, times, _, chip), batch in batches.items():
        cell = batch[0].result.cell
        work = work_on(list(dict.fromkeys(spec_of(run.result.cell) for run in batch)), job)
        work.repeat, work.times = [run.case for run in batch], times
        work.shares_runners = purpose is Purpose.CHIP_CHECK
        # A case that is retested only once has not been run yet.
        work.expects_faults = purpose is not Purpose.CONTROL and times > 1
        work.after = {
            run.case: group.summary.depends_on
            for run in batch
            for group in run.result.failures
            if group.summary.depends_on and run.case in group.summary.case_ids
        }
        shard = shard_at(job, cell, work, purpose, fingerprints.get(cell.op))
        newest = baseline.newest_job(cell.key.place) if purpose is Purpose.CONTROL else None
        shard.build_id = newest.build_id if newest else job.build_id
        work.source = source_of(cell.op, newest or job)
        # Both builds are compared on the chip that failed, for as long as it is in service.
        others = {device.chip for device in registered if device.model == cell.device_model} - {
            chip
        }
        shard.excluded_chips = [chip] if purpose is Purpose.CHIP_CHECK else sorted(others)
        if purpose is not Purpose.CHIP_CHECK and not can_be_run(registered, job, shard):
            shard.excluded_chips = []
        yield shard


def shard_at(
    job: Job, cell: Cell, work: CaseWork, purpose: Purpose, fingerprint: str | None
) -> Shard:
    placement = Placement(cell.device_kind, cell.device_model, cell.runtime, cell.environment, [])
    shard = placement.shard(job, work, max(len(work.repeat), 1), fingerprint)
    shard.purpose = purpose
    return shard
