"""Why a plan has what it has, and what it leaves out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from opfarm_api.core import op_names
from opfarm_api.core.farm import Farm
from opfarm_api.jobs.dry_runs.sizes import Assigned
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildState
from opfarm_models.messages.dry_runs import PlannedOp
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OWN
from opfarm_models.messages.patterns import is_glob
from opfarm_models.messages.workers import Health
from opfarm_models.queries import builds, devices
from opfarm_models.tables.jobs import Job
from opfarm_ops.modes import mode_named

_MOST_NAMED = 10
_FILTERED = "the job's filters leave nothing to run there"
_OFFLINE = "each device that has it is offline"


class Reasons:
    """It reads the job at once, since that is about to be rolled back. `typed` is the request."""

    def __init__(
        self, farm: Farm, session: Session, job: Job, typed: JobSpec, assigned: Sequence[Assigned]
    ) -> None:
        self._cases = [] if job.rerun_of else job.spec.cases
        self._why = _why_each_op(farm, job, typed, assigned)
        self._own = op_names.own_patterns(farm.catalog, _names(typed)) if job.ops_source else []
        is_of_cases = any(each.works for each in assigned) and not job.rerun_of
        self._asked_for = op_names.expand_known(farm.catalog, job.spec.ops) if is_of_cases else []
        # The planner's own note on the ops that have no cell is repeated by `left_out`.
        notes = [note for note in job.notes if not note.startswith("not run, as no cell")]
        self._absent = [note for note in notes if " left out" in note]
        self._absent += _places_left_out(session, job, assigned, self._absent)
        self.notes = [note for note in notes if note not in self._absent]
        self.notes += _notes(session, job, assigned)

    def ops(self, counts: Mapping[str, Sequence[int]]) -> list[PlannedOp]:
        planned = [
            PlannedOp(op=op, why=self._why[op], cells=len(cells), cases=sum(cells))
            for op, cells in counts.items()
        ]
        why = ["the job's own, which a worker lists first"]
        return planned + [PlannedOp(op=each.removeprefix(OWN), why=why) for each in self._own]

    def left_out(self, planned: Collection[str], named: Collection[str]) -> list[str]:
        found = list(self._absent)
        if ops := [op for op in self._asked_for if op not in planned]:
            why = "with no case that fits the job's runtimes and filters"
            found.append(f"{counted(len(ops), 'op')} {why}: {_some(ops)}")
        if self._asked_for and (cases := [case for case in self._cases if case not in named]):
            why = "that no runtime, mode and filter of the job takes in"
            found.append(f"{counted(len(cases), 'case')} {why}; the first is {cases[0]}")
        return found


def _names(typed: JobSpec) -> list[str]:
    return [*typed.ops, *map(op_names.of_case, typed.cases)] or ["*"]


def _why_each_op(
    farm: Farm, job: Job, typed: JobSpec, assigned: Sequence[Assigned]
) -> dict[str, list[str]]:
    ids = {case for each in assigned for work in each.works for case in work.named}
    counts, why = Counter(map(op_names.of_case, ids)), defaultdict(list)
    if job.spec.only_failed_cases:
        return {
            op: [f"{counted(n, 'id')} failed in job {job.rerun_of}"] for op, n in counts.items()
        }
    if job.rerun_of:
        return defaultdict(lambda: [f"went wrong in job {job.rerun_of}, or was not reached"])
    for text in dict.fromkeys(typed.ops):
        for op in op_names.expand_known(farm.catalog, [text]):
            named = "named" if text == op else f"named as {text}"
            why[op].append(f"matches {text}" if is_glob(text) else named)
    traced = {call.case for trace in job.spec.traces for call in trace.calls}
    in_traces = Counter(map(op_names.of_case, ids & traced))
    for op, count in in_traces.items():
        why[op].append(counted(count, "traced call"))
    for op, count in (counts - in_traces).items():
        why[op].append(counted(count, "named case" if job.spec.cases else "kept case"))
    return why


def _places_left_out(
    session: Session, job: Job, assigned: Sequence[Assigned], told: Sequence[str]
) -> Iterator[str]:
    if not assigned or job.rerun_of or job.ops_source:
        return
    spec, used, absent = job.spec, {each.where for each in assigned}, dict[str, None]()
    registered = devices.registered(session)
    online = {
        (device.model, offer.runtime, offer.environment)
        for device in registered
        if device.health is not Health.OFFLINE
        for offer in device.offers
    }
    for device in registered:
        if any(note.startswith(f"{device.model} was left out") for note in told):
            continue
        for offer in device.offers:
            place = f"{offer.runtime} on {device.model} ({offer.environment})"
            if (key := (device.model, offer.runtime, offer.environment)) not in used:
                absent[f"{place}: {_FILTERED if key in online else _OFFLINE}"] = None
            elif not (spec.modes or spec.suite):
                for mode in (mode for mode in offer.modes if mode_named(mode).compiles):
                    absent[f"the mode {mode}: it compiles, so it runs only if it is named"] = None
    yield from absent


def _notes(session: Session, job: Job, assigned: Sequence[Assigned]) -> Iterator[str]:
    if job.reason:
        yield f"the job would be {job.reason}"
    for place in (each.place for each in assigned if not each.place.devices):
        yield f"it would wait, as no {place.device_model} that could run it is in service"
    if job.build_id:
        is_ready = builds.attempts(session, build_id=job.build_id, state=BuildState.READY)
        state = "has been installed before" if is_ready else "is new, and a host must install it"
        yield f"its build {state}"
    if job.spec.suite:
        yield "a worker lists the suite's files at the commit; these are those of its history"
    if job.spec.timing or job.spec.explore:
        yield "its cases are chosen on the devices, and so are not counted"
    if job.spec.large:
        yield "cases past 2^31 elements come on top, and are not counted"
    if baseline := job.spec.baseline:
        kind = "job" if isinstance(baseline, int) else "the branch"
        more = (
            "its build is timed too" if job.spec.timing else "failures may add retests and controls"
        )
        yield f"it is compared with {kind} {baseline}; {more}"
    if job.history_branch is None:
        yield "its results join no branch's history"
    elif job.history_branch:
        yield f"its results join the history of the branch {job.history_branch}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
