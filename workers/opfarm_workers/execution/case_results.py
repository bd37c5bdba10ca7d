"""What one run of one case showed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, repeat

from opfarm_models.messages.kernels import Blame, Kernel, Severity
from opfarm_models.messages.reports import Symptom
from opfarm_ops.allowances import Allowance
from opfarm_ops.cases import Case
from opfarm_ops.judge import Judgement, judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict
from opfarm_runner.protocol import ENDS_RUNNER, Outcome, Status
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.runners import Stack

CHANGED_INPUT = "changes an input"
ENDS_PROCESS = frozenset({Verdict.CRASH, Verdict.TIMEOUT})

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
    wrong_elements: int | None = None
    largest_miss: float | None = None
    within_cann: bool = False
    blame: Blame | None = None
    stack: Stack | None = None  # of a crash or a hang, if one was asked for
    # The runner's log is shared by all its results; this one came after the first `position`.
    log: Sequence[CaseRun] = field(default=(), repr=False)
    position: int = 0

    @property
    def is_fault(self) -> bool:
        return self.verdict in KERNEL_FAULTS

    @property
    def ended_runner(self) -> bool:
        return self.outcome.status in ENDS_RUNNER or self.outcome.spoils_process

    @property
    def severity(self) -> Severity:
        return Severity.of(self.verdict, self.run.case.case_class, self.within_cann)

    @property
    def kernels(self) -> frozenset[Kernel]:
        """Those that ran on the device."""
        on_host = self.outcome.host_kernels
        return frozenset(each for each in self._named_kernels() if each.name not in on_host)

    @property
    def host_kernels(self) -> frozenset[Kernel]:
        on_host = self.outcome.host_kernels
        return frozenset(each for each in self._named_kernels() if each.name in on_host)

    def _named_kernels(self) -> Iterator[Kernel]:
        dtypes = chain(self.outcome.dtypes, repeat(self.run.case.dtype.value))
        return map(_kernel, self.outcome.kernels, dtypes)

    @property
    def symptom(self) -> Symptom:
        return Symptom(
            verdict=self.verdict,
            cause=self.cause,
            error=self.worst_error or self.largest_miss or None,
            wrong=self.wrong_elements,
        )

    @property
    def predecessors(self) -> list[CaseRun]:
        return list(self.log[: self.position])

    def fails_like(self, other: "CaseResult") -> bool:
        """Corrupt memory kills by one signal or another, so all crashes are alike."""
        same_cause = self.cause == other.cause or self.verdict in ENDS_PROCESS
        return self.verdict is other.verdict and same_cause


@lru_cache(maxsize=4096)
def _kernel(name: str, dtype: str) -> Kernel:
    return Kernel(name=name, dtype=dtype)


def result_of(
    run: CaseRun, prepared: PreparedCase, outcome: Outcome, allowances: Sequence[Allowance]
) -> CaseResult:
    if outcome.status is not Status.OK:
        return CaseResult(run, outcome, *_without_outputs(outcome, prepared))
    judgement = judge(prepared, outcome.outputs, allowances)
    if not judgement.ok:
        cause = _cause_of(judgement, run.case)
        failure = CaseResult(
            run, outcome, Verdict.FAIL, cause, judgement.summary, judgement.worst_error
        )
        if mismatch := judgement.mismatch:
            failure.wrong_elements = int(mismatch.wrong.sum())
            failure.largest_miss = mismatch.largest_miss
        return failure
    if outcome.changed:
        summary = f"the call changed its input {', '.join(outcome.changed)}"
        return CaseResult(run, outcome, Verdict.FAIL, CHANGED_INPUT, summary)
    return CaseResult(
        run, outcome, Verdict.PASS, "", "", judgement.worst_error, judgement.allowances
    )


def not_judged(run: CaseRun, reason: str) -> CaseResult:
    """The farm's own fault, such as an op whose reference raises."""
    return CaseResult(run, Outcome(Status.HARNESS_ERROR), Verdict.ERROR, summary=reason)


def _cause_of(judgement: Judgement, case: Case) -> str:
    """Each input's gradient is its own piece of a kernel, and goes wrong for its own reasons."""
    if case.wrt and judgement.mismatch:
        return f"{judgement.cause} in {judgement.mismatch.expected.name.rstrip('_0123456789')}"
    return judgement.cause


def _without_outputs(outcome: Outcome, prepared: PreparedCase) -> tuple[Verdict, str, str]:
    line = _line_of(outcome)
    match outcome.status:
        case Status.RAISED if prepared.case.must_raise:
            return Verdict.PASS, "", ""
        case Status.ERROR_DROPPED if prepared.case.must_raise:
            cause = f"drops {_gist(outcome, line)}"[:_CAUSE_CHARS].rstrip()
            return Verdict.FAIL, cause, f"an invalid call returns, though CANN refused it: {line}"
        case Status.RAISED | Status.ERROR_DROPPED if any(c.may_raise for c in prepared.conventions):
            return Verdict.UNSUPPORTED, "", f"{Status.REFUSED_BY_API.value}: {line}"
        case Status.RAISED:
            cause = f"raises {_gist(outcome, line)}"[:_CAUSE_CHARS].rstrip()
            return Verdict.FAIL, cause, f"a valid call raises {line}"
        case Status.ERROR_DROPPED:
            cause = f"drops {_gist(outcome, line)}"[:_CAUSE_CHARS].rstrip()
            return Verdict.FAIL, cause, f"a valid call returns, though CANN refused it: {line}"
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
    return _PARTICULARS.sub("_", line.partition(" (at /")[0])
