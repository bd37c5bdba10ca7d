"""Deciding from its attempts whether a case has changed, or what must be run to find out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from opfarm_api.gate import races
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.reports import NOT_JUDGED, QUIET, Symptom
from opfarm_models.symptoms import MUCH_WORSE, is_worse
from opfarm_ops.vocabulary import KERNEL_FAULTS, WRONG, Verdict

Rounds = Sequence[Sequence[Symptom]]


class BaselineCode(Enum):
    """How the code of the baseline's newest commit stands to the job's."""

    OTHER_BUILD = auto()  # A control can run on it.
    SAME_BUILD = auto()
    SAME_VERSIONS = auto()  # Neither names a build, and the hosts seem unchanged.
    GONE = auto()


@dataclass(frozen=True)
class Request:
    """The runs that a case needs, on the job's build and on the baseline's."""

    retests: int = 0
    controls: int = 0


@dataclass(frozen=True)
class Evidence:
    first: Symptom
    before: Symptom | None
    code: BaselineCode
    # `before` is of other code than the baseline's newest.
    is_stale: bool = False
    # It fails only after other cases, or only when it is called many times.
    depends_on_order: bool = False
    # How many of its cell's cases crash in the job, and how many others did in the baseline.
    crashes: int = 0
    crashes_before: int = 0
    on_other_chips: Sequence[Symptom] = ()
    retests: Rounds = ()
    controls: Rounds = ()

    @property
    def may_be_old_corruption(self) -> bool:
        """Which cases crash or hang after a kernel's stray write depends on the heap.

        Fresh runners all start with one heap, so such a crash can repeat on one side only.
        """
        ends_process = self.first.verdict in (Verdict.CRASH, Verdict.TIMEOUT)
        return ends_process and self.crashes < MUCH_WORSE * self.crashes_before


def between(before: Symptom | None, after: Symptom) -> Change | None:
    """What one run on each side shows. `before` is None if the baseline did not run the case."""
    is_quiet = after.verdict in QUIET
    if after.verdict is Verdict.ERROR or after.cause == NOT_JUDGED:
        return None
    if before is None or before.verdict is Verdict.ERROR:
        return None if is_quiet else Change.UNKNOWN
    if is_worse(after, before):
        return Change.NEW
    if after.verdict is Verdict.PASS:
        # One pass does not show that a flaky case is mended.
        proves_nothing = before.verdict in (Verdict.PASS, Verdict.UNSUPPORTED, Verdict.FLAKY)
        return None if proves_nothing else Change.FIXED
    return None if is_quiet else Change.STILL


def decide(case: Evidence) -> Change | Request | None:
    """For a case that did not pass. None for a fault that is too rare to tell old from new."""
    before = case.before
    controls = _judged(case.controls)
    if before is None or case.is_stale:
        if case.code is BaselineCode.OTHER_BUILD and not case.controls:
            return Request(controls=1)
        if case.code is BaselineCode.SAME_BUILD:
            before = case.first
        before = controls[0] if controls else before
    change = between(before, case.first)
    if case.is_stale and case.controls and not controls and change is Change.STILL:
        return Change.UNKNOWN  # A later commit may have fixed it.
    if before is None or case.first.verdict not in WRONG or not _has_run(before):
        return change
    if case.code is BaselineCode.OTHER_BUILD and (controls or not case.controls):
        has_become_steady = before.verdict is Verdict.FLAKY and case.first.verdict in KERNEL_FAULTS
        return (
            _on_both_builds(case, before) if change is Change.NEW or has_become_steady else change
        )
    return _on_one_build(case, before) if change is Change.NEW else change


def _on_both_builds(case: Evidence, before: Symptom) -> Change | Request | None:
    # The first attempt is not counted: it was picked out, among many, because it went wrong.
    ours = _judged([case.on_other_chips, *case.retests])
    theirs = _judged(case.controls) + ([] if case.is_stale or case.before is None else [before])
    if case.retests and not ours:
        return Change.UNKNOWN
    is_unlike_theirs = races.count_worse([case.first], theirs) > 0
    if case.may_be_old_corruption:
        # Later rounds make more calls in each runner, which brings the damage out.
        if not is_unlike_theirs:
            return Change.STILL
        if len(case.retests) < len(races.ROUNDS):
            return _next_round(case)
    if case.retests:
        if races.is_proven_worse(ours, theirs):
            return Change.NEW
        if not (is_unlike_theirs or races.is_more_frequent(ours, theirs)):
            return Change.STILL
    if len(case.retests) < len(races.ROUNDS):
        return _next_round(case)
    return _after_last_round(ours, theirs, is_unlike_theirs=is_unlike_theirs)


def _after_last_round(
    ours: Sequence[Symptom], theirs: Sequence[Symptom], *, is_unlike_theirs: bool
) -> Change | None:
    if races.count_worse(ours, theirs) == len(ours):  # It is too slow to be run often.
        return Change.NEW
    if races.count_worse(ours, theirs) and len(theirs) < races.ROUNDS[0]:
        return Change.UNKNOWN
    return None if is_unlike_theirs else Change.STILL


def _next_round(case: Evidence) -> Request:
    times = races.ROUNDS[len(case.retests)]
    return Request(retests=times, controls=times)


def _on_one_build(case: Evidence, before: Symptom) -> Change | Request | None:
    """With no control, only a fault that shows every time can be told to be new."""
    is_same_code = case.code in (BaselineCode.SAME_BUILD, BaselineCode.SAME_VERSIONS)
    is_unsteady = case.depends_on_order or case.first.verdict is Verdict.FLAKY
    if is_same_code and (is_unsteady or case.may_be_old_corruption):
        return Change.STILL
    if not case.retests:
        return Request(retests=races.ROUNDS[0])
    ours = _judged([case.on_other_chips, *case.retests])
    worse = races.count_worse(ours, [before])
    rounds_left = races.ROUNDS[len(case.retests) :]
    if ours and worse == len(ours):
        # A round ends at its first hang or third crash, which is too few to call it steady.
        is_too_few = is_same_code and rounds_left and len(ours) < races.ROUNDS[0]
        return Request(retests=races.ROUNDS[0]) if is_too_few else Change.NEW
    if ours and is_same_code:
        return Change.STILL
    if worse or not ours:
        return Change.UNKNOWN
    return Request(retests=rounds_left[0]) if rounds_left else None


def _has_run(symptom: Symptom) -> bool:
    return symptom.verdict is Verdict.PASS or symptom.verdict in WRONG


def _judged(rounds: Rounds) -> list[Symptom]:
    return [each for runs in rounds for each in runs if each.verdict is not Verdict.ERROR]


def overall(changes: Iterable[Change | None]) -> Change | None:
    present = set(changes)
    return next((change for change in Change if change in present), None)
