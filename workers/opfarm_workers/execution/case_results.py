"""What one run of one case showed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from opfarm_ops.allowances import Allowance
from opfarm_ops.calls import spell
from opfarm_ops.cases import Case
from opfarm_ops.judge import Judgement, judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, Verdict
from opfarm_runner.protocol import Call, Outcome, Status

CHANGED_INPUT = "changes an input"
DEATHS = frozenset({Verdict.CRASH, Verdict.TIMEOUT})

_CAUSE_CHARS = 100
_SUMMARY_CHARS = 400
_CLASS_ORDER = {case_class: rank for rank, case_class in enumerate(CaseClass)}
_PARTICULARS = re.compile(r"\[[^\]]*\]|\([-\d, ]+\)|0x[0-9a-f]+|(?<![\w.])-?\d[\d.e+-]*")


@dataclass(frozen=True, eq=False, slots=True)
class Subject:
    """A case in one mode."""

    case: Case
    target: Target

    @property
    def plainness(self) -> tuple[int, int]:
        """Sorts first the case that best shows a failure: the most ordinary, then the smallest."""
        return _CLASS_ORDER[self.case.case_class], self.case.size

    def prepare(self) -> tuple[PreparedCase, Call]:
        trial = PreparedCase(self.case, self.target)
        return trial, Call(**vars(spell(trial)))


@dataclass(eq=False, slots=True)
class Observation:
    """`summary` is a failure's one line, or the reason why a case could not be judged."""

    subject: Subject
    outcome: Outcome
    verdict: Verdict
    cause: str = ""
    summary: str = ""
    worst_error: float | None = None
    allowances: Sequence[str] = ()
    # The runner's log is shared by all its observations; this one came after the first `position`.
    log: Sequence[Subject] = field(default=(), repr=False)
    position: int = 0

    @property
    def is_fault(self) -> bool:
        return self.verdict in KERNEL_FAULTS

    @property
    def predecessors(self) -> list[Subject]:
        return list(self.log[: self.position])

    def fails_like(self, other: "Observation") -> bool:
        """Corrupt memory kills by one signal or another, so all crashes are alike."""
        same_cause = self.cause == other.cause or self.verdict in DEATHS
        return self.verdict is other.verdict and same_cause


def observe(
    subject: Subject, trial: PreparedCase, outcome: Outcome, allowances: Sequence[Allowance]
) -> Observation:
    if outcome.status is not Status.OK:
        return Observation(subject, outcome, *_without_outputs(outcome, trial))
    judgement = judge(trial, outcome.outputs, allowances)
    if not judgement.ok:
        cause = _cause_of(judgement, subject.case)
        return Observation(
            subject, outcome, Verdict.FAIL, cause, judgement.summary, judgement.worst_error
        )
    if outcome.changed:
        summary = f"the call changed its input {', '.join(outcome.changed)}"
        return Observation(subject, outcome, Verdict.FAIL, CHANGED_INPUT, summary)
    return Observation(
        subject, outcome, Verdict.PASS, "", "", judgement.worst_error, judgement.allowances
    )


def not_judged(subject: Subject, reason: str) -> Observation:
    """The farm's own fault, such as an op whose reference raises."""
    return Observation(subject, Outcome(Status.HARNESS_ERROR), Verdict.ERROR, summary=reason)


def _cause_of(judgement: Judgement, case: Case) -> str:
    """Each input's gradient is its own piece of a kernel, and goes wrong for its own reasons."""
    if case.wrt and judgement.mismatch:
        return f"{judgement.cause} in {judgement.mismatch.expected.name.rstrip('_0123456789')}"
    return judgement.cause


def _without_outputs(outcome: Outcome, trial: PreparedCase) -> tuple[Verdict, str, str]:
    line = " ".join(outcome.message.split())[:_SUMMARY_CHARS]
    match outcome.status:
        case Status.RAISED if trial.case.must_raise:
            return Verdict.PASS, "", ""
        case Status.RAISED if any(each.may_raise for each in trial.conventions):
            return Verdict.UNSUPPORTED, "", f"{Status.REFUSED_BY_API.value}: {line}"
        case Status.RAISED:
            gist = _PARTICULARS.sub("_", line.partition(" (at /")[0])
            cause = f"raises {gist}"[:_CAUSE_CHARS].rstrip()
            return Verdict.FAIL, cause, f"a valid call raises {line}"
        case Status.CRASHED:
            return Verdict.CRASH, "kills its process", f"the runner ended: {line}"
        case Status.TIMED_OUT:
            return Verdict.TIMEOUT, "hangs", line
        case Status.NO_KERNEL | Status.REFUSED_BY_API | Status.NOT_DECOMPOSED:
            return Verdict.UNSUPPORTED, "", f"{outcome.status.value}: {line}".rstrip(": ")
        case Status.FALLBACK:
            kernels = ", ".join(outcome.host_kernels) or "a kernel"
            return Verdict.FALLBACK, "", f"fallback: {kernels} would run on the host"
        case _:
            return Verdict.ERROR, "", f"{outcome.status.value}: {line}"
