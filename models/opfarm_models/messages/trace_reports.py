"""Whether a traced model will run rightly in one place, and which of its calls stand in the way."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from pydantic import Field

from opfarm_models.messages.base import Message
from opfarm_models.messages.formatting import in_environment
from opfarm_models.messages.traces import UnexpressedCall
from opfarm_ops.vocabulary import Verdict

MAX_WORST_CALLS = 200
_STEPS = 1000  # A share is given to a tenth of a percent.


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class CallOutcome(StrEnum):
    """The worst comes first."""

    FAIL = "fail"
    UNSUPPORTED = "unsupported"
    FALLBACK = "fallback"
    NOT_RUN = "not_run"
    UNEXPRESSED = "unexpressed"
    PASS = "pass"

    @property
    def is_bad(self) -> bool:
        return self in (CallOutcome.FAIL, CallOutcome.UNSUPPORTED, CallOutcome.FALLBACK)

    @property
    def words(self) -> str:
        return {"unexpressed": "not expressed", "not_run": "not run"}.get(self, self.value)


class CallReport(Message):
    case: str
    count: int
    outcome: CallOutcome
    verdict: Verdict | None = Field(description="Null if the job has no result for it")
    reason: str
    kernel: str | None = Field(default=None, description="The one that explains its failure")
    failure: int | None = Field(default=None, description="The id of its failure")


@dataclass(frozen=True)
class Obstacle:
    """Calls that one fix should mend, the worst first."""

    subject: str
    calls: list[CallReport]

    @property
    def count(self) -> int:
        return sum(call.count for call in self.calls)


class TraceReport(Message):
    name: str
    kept: bool = Field(description="Whether it is the project's, and was not sent with the job")
    traced_from: str
    device_model: str = Field(description="Empty if none of its calls ran in this runtime and mode")
    runtime: str
    environment: str
    mode: str
    answer: Answer
    calls: int
    counts: dict[CallOutcome, int]
    shares: dict[CallOutcome, float] = Field(description="In percent. They add up to 100")
    worst: list[CallReport] = Field(description="The calls that did not pass, the worst first")
    more: int = Field(description=f"How many of those come after the first {MAX_WORST_CALLS}")
    unexpressed: list[UnexpressedCall] = Field(description="All of them, the most frequent first")

    @property
    def label(self) -> str:
        """`resnet50 (paddle eager) on Ascend910B3`"""
        where = f" on {self.device_model}" if self.device_model else ""
        where += in_environment(self.environment)
        return f"{self.name} ({self.runtime} {self.mode}){where}"

    @property
    def totals(self) -> str:
        """`96.2% pass, 3.8% fail`"""
        present = sorted(self.shares.items(), key=lambda pair: pair[0] is not CallOutcome.PASS)
        return ", ".join(f"{share:g}% {outcome.words}" for outcome, share in present if share)

    @property
    def obstacles(self) -> list[Obstacle]:
        """By outcome and by kernel, or by op where none is known. What to fix first comes first."""
        groups = defaultdict(list)
        for call in self.worst:
            if call.outcome.is_bad:
                subject = f"kernel {call.kernel}" if call.kernel else call.case.partition(":")[0]
                groups[call.outcome, subject].append(call)
        found = [Obstacle(subject, calls) for (_, subject), calls in groups.items()]
        outcomes = list(CallOutcome)
        return sorted(found, key=lambda each: (outcomes.index(each.calls[0].outcome), -each.count))


def answer_of(counts: Mapping[CallOutcome, int]) -> Answer:
    present = {outcome for outcome, count in counts.items() if count}
    if any(outcome.is_bad for outcome in present):
        return Answer.NO
    return Answer.YES if present == {CallOutcome.PASS} else Answer.UNKNOWN


def shares_of(counts: Mapping[CallOutcome, int]) -> dict[CallOutcome, float]:
    """One call in a million still shows as 0.1%. The largest share makes up the difference."""
    total = sum(counts.values())
    steps = {each: n and max(1, round(_STEPS * n / total)) for each, n in counts.items()}
    steps[max(counts, key=counts.__getitem__)] += _STEPS - sum(steps.values())
    return {outcome: 100 * step / _STEPS for outcome, step in steps.items()}
