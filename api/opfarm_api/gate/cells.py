"""Assessing one cell of a job, case by case."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from opfarm_api.gate import accuracy, changes
from opfarm_api.gate.changes import BaselineCode, Evidence, Request
from opfarm_api.gate.excuses import Excuse, excuse
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import RACES
from opfarm_models.messages.reports import NOT_JUDGED, NOT_RUN, Symptom
from opfarm_models.queries.latest import LASTING
from opfarm_models.tables.jobs import Purpose
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Attempts, Result
from opfarm_ops.vocabulary import KERNEL_FAULTS, WRONG, Verdict


@dataclass(frozen=True)
class CellBaseline:
    """What the baseline knows of a cell."""

    cases: Mapping[str, Symptom]
    code: BaselineCode
    # The cases whose evidence is of other code than the baseline's newest.
    stale: Collection[str] = ()
    # The op or the test did not exist in the baseline.
    is_new: bool = False
    # The cases that its newest result left out, after too many hangs or crashes.
    cut: Collection[str] = ()

    @property
    def has_pass(self) -> bool:
        return any(each.verdict is Verdict.PASS for each in self.cases.values())


@dataclass
class Assessment:
    result: Result
    changes: dict[str, Change] = field(default_factory=dict)
    blocking: set[str] = field(default_factory=set)
    # The cases that go wrong with no excuse, and that may or may not be new.
    unknown: set[str] = field(default_factory=set)
    too_rare: set[str] = field(default_factory=set)
    requests: dict[str, Request] = field(default_factory=dict)
    has_error: bool = False
    # The entry that covers each case, for those that one covers.
    excused: dict[str, int] = field(default_factory=dict)
    has_inherited: bool = False
    # Whether a case goes wrong, or falls back, that no known failure covers.
    has_unexcused: bool = False
    # The cases that are wrong only for inputs that the job's accuracy leaves out.
    not_judged: int = 0
    growth: tuple[str, float | None, float] | None = None

    @property
    def known_failure_id(self) -> int | None:
        return next(iter(self.excused.values()), None)


@dataclass(frozen=True)
class CellInput:
    """All that the gate knows of a cell. `baseline` is None in a job that has none."""

    result: Result
    symptoms: Mapping[str, Symptom]
    first_symptoms: Mapping[str, Symptom]
    attempts: Sequence[Attempts]
    baseline: CellBaseline | None
    known: Sequence[KnownFailure]
    fail_on: Collection[Verdict]
    # Whether single cases can be run again. A suite's worker has already repeated its failures.
    can_repeat: bool
    # The cases that the CPU fails alike, in a job that blocks only on the device's failures.
    inherited: Collection[str] = ()
    # The cases that a traced model calls.
    traced: Collection[str] = ()


def assess(cell: CellInput) -> Assessment:
    found = Assessment(cell.result, has_error=not cell.symptoms, has_inherited=bool(cell.inherited))
    for case, symptom in cell.symptoms.items():
        before = cell.baseline.cases.get(case) if cell.baseline else None
        if symptom.verdict is Verdict.ERROR:
            _assess_error(cell, found, case, before)
        elif symptom.cause == NOT_JUDGED and symptom.verdict is Verdict.UNSUPPORTED:
            found.not_judged += 1
        elif symptom.verdict is not Verdict.PASS:
            _assess_case(cell, found, case)
        elif change := changes.between(before, symptom):
            found.changes[case] = change
    failing = (case for case, symptom in cell.symptoms.items() if symptom.verdict in LASTING)
    found.has_unexcused = any(case not in found.excused for case in failing)
    found.growth = accuracy.growth(cell.symptoms, cell.baseline.cases) if cell.baseline else None
    return found


def _assess_error(cell: CellInput, found: Assessment, case: str, before: Symptom | None) -> None:
    """A cell that hangs too often is cut short. That is no loss, unless the case used to pass."""
    was_cut = cell.symptoms[case].cause == NOT_RUN
    has_passed = before and before.verdict is Verdict.PASS
    if was_cut and not (has_passed and cell.baseline and case not in cell.baseline.cut):
        return
    if was_cut and not _rounds(cell, case, Purpose.RETEST):
        found.requests[case] = Request(retests=1)
    else:
        found.has_error = True


def _assess_case(cell: CellInput, found: Assessment, case: str) -> None:
    symptom = cell.symptoms[case]
    counts = (_counts(cell, symptom) or _stops_model(cell, case)) and case not in cell.inherited
    is_absent = symptom.verdict is Verdict.UNSUPPORTED and not counts
    if is_absent and not _change(cell, case, can_block=False):
        return  # It needs no excuse.
    excuses = {entry.id: excuse(entry, cell.result.cell, case, symptom) for entry in cell.known}
    best = max(excuses.values(), default=Excuse.NONE)
    change = _change(cell, case, can_block=counts and best is not Excuse.FULL)
    if isinstance(change, Request):
        found.requests[case] = change
        return
    if change:
        found.changes[case] = change
    is_excused = best.covers(change)
    if is_excused and (change or symptom.verdict is not Verdict.UNSUPPORTED):
        found.excused[case] = max(excuses, key=excuses.__getitem__)
    if is_excused or not counts:
        return
    if change is Change.NEW or cell.baseline is None:
        found.blocking.add(case)
    elif change is Change.UNKNOWN:
        found.unknown.add(case)
    elif change is None and symptom.verdict in WRONG:
        found.too_rare.add(case)


def _counts(cell: CellInput, symptom: Symptom) -> bool:
    """Whether the verdict can fail the job."""
    if symptom.verdict in cell.fail_on:
        return True
    if symptom.cause == RACES:  # One run holds its own proof, so a later pass does not excuse it.
        return Verdict.FAIL in cell.fail_on
    if cell.baseline is None:
        return False
    if symptom.verdict is Verdict.FLAKY:
        return cell.can_repeat and not KERNEL_FAULTS.isdisjoint(cell.fail_on)
    # A kernel that has gone is a regression, though one that was never there is no failure.
    return symptom.verdict is Verdict.UNSUPPORTED and cell.baseline.has_pass


def _stops_model(cell: CellInput, case: str) -> bool:
    """A model needs a kernel for each of its calls, and the right answer every time."""
    is_lacking = cell.symptoms[case].verdict in (Verdict.UNSUPPORTED, Verdict.FLAKY)
    return is_lacking and case in cell.traced and Verdict.FAIL in cell.fail_on


def _change(cell: CellInput, case: str, *, can_block: bool) -> Change | Request | None:
    """Nothing is run for a case that can't block."""
    baseline, symptom = cell.baseline, cell.symptoms[case]
    if baseline is None:
        return None
    before = baseline.cases.get(case)
    if baseline.is_new and symptom.verdict is not Verdict.UNSUPPORTED:
        return Change.NEW
    if not (can_block and cell.can_repeat):
        change = changes.between(before, symptom)
        is_doubtful = can_block and change is Change.NEW and _is_unconfirmed(cell.result)
        return Change.UNKNOWN if is_doubtful else change
    decided = changes.decide(_evidence(cell, baseline, case))
    if decided is None and symptom.verdict is Verdict.UNSUPPORTED and case in cell.traced:
        has_run = before is not None and before.verdict is not Verdict.ERROR
        controls = (each for runs in _rounds(cell, case, Purpose.CONTROL) for each in runs)
        has_run |= any(each.verdict is not Verdict.ERROR for each in controls)
        is_old = has_run or baseline.code is BaselineCode.SAME_BUILD
        return Change.STILL if is_old else Change.UNKNOWN
    has_lost_kernel = before is None and Verdict.PASS not in cell.result.counts
    has_lost_kernel &= baseline.code is not BaselineCode.SAME_BUILD
    if symptom.verdict is Verdict.UNSUPPORTED and has_lost_kernel and decided is None:
        return None if _rounds(cell, case, Purpose.CONTROL) else Change.NEW
    return decided


def _is_unconfirmed(result: Result) -> bool:
    summaries = (group.summary for group in result.failures)
    return any(each.verdict in KERNEL_FAULTS and not each.confirmed for each in summaries)


def _evidence(cell: CellInput, baseline: CellBaseline, case: str) -> Evidence:
    retests = _rounds(cell, case, Purpose.RETEST)
    first = cell.first_symptoms[case]
    if first.verdict is Verdict.ERROR:  # It was cut, and its first retest stands in.
        first, retests = retests[0][0], retests[1:]
    if first.verdict is Verdict.PASS:  # It went wrong in the job that this one reruns.
        first = cell.symptoms[case]
    summaries = (group.summary for group in cell.result.failures)
    return Evidence(
        first=first,
        before=baseline.cases.get(case),
        code=baseline.code,
        is_stale=case in baseline.stale,
        depends_on_order=any(each.depends_on and case in each.case_ids for each in summaries),
        crashes=cell.result.counts.get(Verdict.CRASH, 0),
        crashes_before=sum(
            each.verdict is Verdict.CRASH for other, each in baseline.cases.items() if other != case
        ),
        on_other_chips=[each for runs in _rounds(cell, case, Purpose.CHIP_CHECK) for each in runs],
        retests=retests,
        controls=_rounds(cell, case, Purpose.CONTROL),
    )


def _rounds(cell: CellInput, case: str, purpose: Purpose) -> list[list[Symptom]]:
    return [row.of(case) for row in cell.attempts if row.purpose is purpose and case in row.runs]
