"""What one run of one case showed."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, repeat

from opfarm_models.messages.kernels import (
    KILLS_PROCESS,
    MISDECLARED,
    STRAY_WRITES,
    WRITES_OUTSIDE_VIEW,
    Blame,
    Kernel,
    Severity,
)
from opfarm_models.messages.reports import NOT_JUDGED, Symptom
from opfarm_ops.allowances import Allowance
from opfarm_ops.bias import Bias
from opfarm_ops.cases import Case
from opfarm_ops.judge import UNUSABLE_OUTPUTS, WRONG_SHAPE, Judgement, is_within_cann, judge
from opfarm_ops.mismatches import Mismatch
from opfarm_ops.needed_conventions import needed_conventions, undefined_by
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.quirks import table_of
from opfarm_ops.vocabulary import KERNEL_FAULTS, DType, Verdict
from opfarm_runner.protocol import ENDS_RUNNER, Outcome, Status
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.memory_faults import fault_behind_right_answer, overrun_in
from opfarm_workers.runners import Stack

CHANGED_INPUT = "changes an input"
ENDS_PROCESS = frozenset({Verdict.CRASH, Verdict.TIMEOUT})

# Errors that the runner itself raises, or makes torch raise, about what a call returned.
_BAD_OUTPUTS = {
    "ValueError: an output has shape ": WRONG_SHAPE,
    "RuntimeError: Mismatch in shape: grad_output": WRONG_SHAPE,
    "RuntimeError: the program left an output without memory": UNUSABLE_OUTPUTS,
    "the call returned ": UNUSABLE_OUTPUTS,
}
_REFUSALS = (Status.RAISED, Status.REFUSED_BY_API)
_ON_HOST = "would run on the host"
_CAUSE_CHARS = 100
_SUMMARY_CHARS = 400
_PARTICULARS = re.compile(r"\[[^\]]*\]|\([-\d, ]+\)|0x[0-9a-f]+|(?<![\w.])-?\d[\d.e+-]*")


@dataclass(eq=False, slots=True)
class CaseResult:
    """`summary` is a failure's one line, or the reason why a case could not be judged."""

    run: CaseRun
    outcome: Outcome
    verdict: Verdict
    cause: str = ""
    summary: str = ""
    worst_error: float | None = None
    allowances: Sequence[str] = ()
    conventions: Sequence[str] = ()
    wrong_elements: int | None = None
    largest_miss: float | None = None
    has_non_finite: bool = False
    within_cann: bool = False
    former_cause: str = ""
    digest: str = ""
    blame: Blame | None = None
    stack: Stack | None = None  # of a crash or a hang, if one was asked for
    # The runner's log is shared by all its results; this one came after the first `position`.
    log: Sequence[CaseRun] = field(default=(), repr=False)
    position: int = 0

    @property
    def is_fault(self) -> bool:
        return self.verdict in KERNEL_FAULTS

    @property
    def has_answer(self) -> bool:
        return self.run.case.has_answer(self.run.target)

    @property
    def ended_runner(self) -> bool:
        return self.outcome.status in ENDS_RUNNER or self.outcome.spoils_process

    @property
    def severity(self) -> Severity:
        if self.cause in STRAY_WRITES:
            return Severity.CRITICAL
        return Severity.of(self.verdict, self.run.case.case_class, self.within_cann)

    @property
    def kernels(self) -> frozenset[Kernel]:
        """Those that ran on the device."""
        return self._placed_kernels()[0]

    @property
    def host_kernels(self) -> frozenset[Kernel]:
        return self._placed_kernels()[1]

    def _placed_kernels(self) -> tuple[frozenset[Kernel], frozenset[Kernel]]:
        named = map(tuple, (self.outcome.kernels, self.outcome.dtypes, self.outcome.host_kernels))
        return _placed(self.run.case.dtype, *named)

    @property
    def symptom(self) -> Symptom:
        return Symptom(
            verdict=self.verdict,
            cause=self.cause,
            error=self.worst_error or self.largest_miss or None,
            wrong=self.wrong_elements,
            former_cause=self.former_cause if self.cause else "",
        )

    @property
    def predecessors(self) -> list[CaseRun]:
        return list(self.log[: self.position])

    def mismatch(self, allowances: Sequence[Allowance]) -> Mismatch | None:
        """Its outputs are judged again, since a mismatch is too large to keep."""
        run = self.run
        return judge(run.prepare(), self.outcome.outputs, allowances, run.accuracy).mismatch

    def fails_like(self, other: "CaseResult") -> bool:
        """Corrupt memory kills by one signal or another, so all crashes are alike."""
        same_run = self.outcome.without_views == other.outcome.without_views
        same_cause = (self.cause == other.cause and same_run) or self.verdict in ENDS_PROCESS
        return self.verdict is other.verdict and same_cause


@lru_cache(maxsize=4096)
def _placed(
    own: DType, names: Sequence[str], dtypes: Sequence[str], on_host: Sequence[str]
) -> tuple[frozenset[Kernel], frozenset[Kernel]]:
    """On the device, and on the host. A kernel whose dtype is not known has the case's."""
    pairs = zip(names, chain(dtypes, repeat("")), strict=False)
    kernels = frozenset(Kernel(name=name, dtype=dtype or own.value) for name, dtype in pairs)
    lacking = frozenset(each for each in kernels if each.name in on_host)
    return kernels - lacking, lacking


def result_of(
    run: CaseRun, prepared: PreparedCase, outcome: Outcome, allowances: Sequence[Allowance]
) -> CaseResult:
    if lacks_form(outcome, prepared):
        outcome.status = Status.NO_SUCH_FORM
    if outcome.status is not Status.OK:
        result = CaseResult(run, outcome, *_without_outputs(outcome, prepared))
        if outcome.status is Status.RAISED and result.is_fault:
            result.former_cause = _former_cause_of_error(outcome)
        elif result.verdict is Verdict.PASS:
            result.conventions = undefined_by(prepared)
        return result
    if outcome.written_beside:
        summary = f"it wrote beside the elements of {', '.join(outcome.written_beside)}"
        return CaseResult(run, outcome, Verdict.FAIL, WRITES_OUTSIDE_VIEW, summary)
    if fault := overrun_in(outcome):
        return CaseResult(run, outcome, Verdict.FAIL, *fault)
    judgement = judge(prepared, outcome.outputs, allowances, run.accuracy)
    if not (judgement.ok or judgement.is_out_of_scope):
        return _wrong_answer(run, prepared, outcome, judgement, allowances)
    if fault := _beside_right_answer(outcome, prepared):
        return CaseResult(run, outcome, Verdict.FAIL, *fault)
    if judgement.is_out_of_scope:
        why = f"{run.accuracy.name} has no inputs as large as those of {run.case.id}"
        summary = f"{NOT_JUDGED}: {why}: {judgement.summary}"
        return CaseResult(run, outcome, Verdict.UNSUPPORTED, "", summary, digest=_digest(outcome))
    digest = _digest(outcome) if run.accuracy.name in judgement.allowances else ""
    conventions = needed_conventions(prepared, outcome.outputs, judgement, allowances, run.accuracy)
    measured = judgement.worst_error, judgement.allowances, conventions
    return CaseResult(run, outcome, Verdict.PASS, "", "", *measured, digest=digest)


def _beside_right_answer(outcome: Outcome, prepared: PreparedCase) -> tuple[str, str] | None:
    """The cause and the summary of a fault that the values do not show."""
    if outcome.changed:
        return CHANGED_INPUT, f"the call changed its input {', '.join(outcome.changed)}"
    if outcome.misdeclared:
        return MISDECLARED, " ".join(outcome.misdeclared.split())[:_SUMMARY_CHARS]
    return fault_behind_right_answer(outcome, prepared)


def asks_too_much(outcome: Outcome, prepared: PreparedCase) -> bool:
    """Whether the case may well need more memory than there is. A container then kills it."""
    if prepared.case.tiles:
        return outcome.status in (Status.OUT_OF_MEMORY, Status.KILLED)
    return outcome.status is Status.OUT_OF_MEMORY and prepared.allows_anything


def lacks_form(outcome: Outcome, prepared: PreparedCase) -> bool:
    forms = table_of(prepared.target.runtime).writing_forms
    if not (forms and prepared.case.writes and outcome.status in _REFUSALS):
        return False
    return bool(re.search(forms.lacks_form, outcome.message))


def _wrong_answer(
    run: CaseRun,
    prepared: PreparedCase,
    outcome: Outcome,
    judgement: Judgement,
    allowances: Sequence[Allowance],
) -> CaseResult:
    where = _which_gradient(judgement, run.case)
    cause, summary = judgement.cause + where, judgement.summary
    failure = CaseResult(run, outcome, Verdict.FAIL, cause, summary, judgement.worst_error)
    if mismatch := judgement.mismatch:
        failure.former_cause = judgement.former_cause + where
        failure.wrong_elements = None if isinstance(mismatch, Bias) else int(mismatch.wrong.sum())
        failure.largest_miss = mismatch.largest_miss
        failure.has_non_finite = mismatch.has_non_finite
        failure.digest = "" if mismatch.expected.tolerance is None else _digest(outcome)
        with suppress(MemoryError):  # This judges it again, and only to make it less severe.
            failure.within_cann = not outcome.changed and is_within_cann(
                prepared, outcome.outputs, allowances, mismatch
            )
    return failure


def _digest(outcome: Outcome) -> str:
    """Equal outputs get equal verdicts, which lets jobs with different accuracies be compared."""
    return hashlib.sha256(b"".join(each.tobytes() for each in outcome.outputs)).hexdigest()[:16]


def farm_error(run: CaseRun, reason: str) -> CaseResult:
    """The farm's own fault, such as an op whose reference raises."""
    return CaseResult(run, Outcome(Status.HARNESS_ERROR), Verdict.ERROR, summary=reason)


def _which_gradient(judgement: Judgement, case: Case) -> str:
    """Each input's gradient is its own piece of a kernel, and goes wrong for its own reasons."""
    if case.wrt and judgement.mismatch:
        return f" in {judgement.mismatch.expected.name.rstrip('_0123456789')}"
    return ""


def _without_outputs(outcome: Outcome, prepared: PreparedCase) -> tuple[Verdict, str, str]:
    line = _line_of(outcome)
    match outcome.status:
        case Status.NOT_EXPORTED if prepared.case.must_raise:
            return Verdict.PASS, "", ""
        case Status.NOT_EXPORTED:
            return Verdict.UNSUPPORTED, "", f"{Status.REFUSED_BY_API.value}: {line}"
        case Status.RAISED | Status.ERROR_DROPPED:
            return _refused(outcome, prepared, line)
        case _ if asks_too_much(outcome, prepared):
            return Verdict.UNSUPPORTED, "", f"{outcome.status.value}: {line}"
        case Status.CRASHED:
            return Verdict.CRASH, KILLS_PROCESS, f"the runner ended: {line}"
        case Status.TIMED_OUT:
            return Verdict.TIMEOUT, "hangs", line
        case Status.NO_KERNEL | Status.REFUSED_BY_API | Status.NOT_DECOMPOSED | Status.NO_SUCH_FORM:
            return Verdict.UNSUPPORTED, "", f"{outcome.status.value}: {line}".rstrip(": ")
        case Status.FALLBACK:
            kernels = ", ".join(outcome.host_kernels) or "a kernel"
            said = line if line.endswith(_ON_HOST) else f"{kernels} {_ON_HOST}"
            # The copies that such a case needs around the op say nothing of the op's own kernel.
            verdict = Verdict.UNSUPPORTED if prepared.case.needs_copies else Verdict.FALLBACK
            return verdict, "", f"fallback: {said}"
        case _:
            return Verdict.ERROR, "", f"{outcome.status.value}: {line}"


def _refused(outcome: Outcome, prepared: PreparedCase, line: str) -> tuple[Verdict, str, str]:
    has_answer = prepared.case.has_answer(prepared.target)
    if has_answer and any(each.may_raise for each in prepared.conventions):
        return Verdict.UNSUPPORTED, "", f"{Status.REFUSED_BY_API.value}: {line}"
    if outcome.status is Status.RAISED:
        return (Verdict.FAIL, *_raised(outcome, line)) if has_answer else (Verdict.PASS, "", "")
    kind = "a valid" if has_answer else "an undefined" if prepared.allows_anything else "an invalid"
    cause = f"drops {_gist(outcome, line)}"[:_CAUSE_CHARS].rstrip()
    return Verdict.FAIL, cause, f"{kind} call returns, though CANN refused it: {line}"


def _raised(outcome: Outcome, line: str) -> tuple[str, str]:
    for error, cause in _BAD_OUTPUTS.items():
        if line.startswith(error):
            return cause, re.sub(r"^\w+Error: ", "", line)
    return f"raises {_gist(outcome, line)}"[:_CAUSE_CHARS].rstrip(), f"a valid call raises {line}"


def _line_of(outcome: Outcome) -> str:
    """torch_npu puts CANN's own reason last, after stock phrases that would fill the line."""
    line = " ".join(outcome.message.split())
    reason = " ".join(outcome.reason.split())[: _SUMMARY_CHARS // 2]
    if len(line) <= _SUMMARY_CHARS or reason in line[:_SUMMARY_CHARS]:
        return line[:_SUMMARY_CHARS]
    end = f" ... {outcome.code}: {reason}"
    return line[: _SUMMARY_CHARS - len(end)] + end


def _gist(outcome: Outcome, line: str) -> str:
    """An error without what varies from case to case."""
    if outcome.code:
        return f"{outcome.code}: {_PARTICULARS.sub('_', outcome.reason)}".rstrip(": ")
    return without_particulars(line)


def _former_cause_of_error(outcome: Outcome) -> str:
    """Release 0.1.0 went by the exception's text alone."""
    line = " ".join((outcome.exception or outcome.message).split())[:_SUMMARY_CHARS]
    return f"raises {without_particulars(line)}"[:_CAUSE_CHARS].rstrip()


def without_particulars(line: str) -> str:
    return _PARTICULARS.sub("_", line.partition(" (at /")[0])
