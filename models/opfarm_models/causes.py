"""Telling a job's failures once for each cause, the most pressing first."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opfarm_models.messages.jobs import Change
from opfarm_models.messages.results import FailureItem, ResultView
from opfarm_ops.vocabulary import CaseClass, Verdict

_CHANGES = [Change.NEW, Change.UNKNOWN, None, Change.STILL, Change.FIXED]


@dataclass(frozen=True)
class Cause:
    """Cells of one op that went wrong alike. A fallback or an error has no `failure`."""

    result: ResultView
    failure: FailureItem | None
    others: list["Cause"] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return (self.failure or self.result).verdict

    @property
    def change(self) -> Change | None:
        return (self.failure or self.result).change

    @property
    def name(self) -> str:
        return self.failure.cause if self.failure else self.result.reason

    @property
    def summary(self) -> str:
        return self.failure.summary if self.failure else self.result.reason

    @property
    def urgency(self) -> tuple[bool, int, int]:
        """What blocks the job, then what is new, then what fails on everyday inputs."""
        case_class = self.failure.case_class if self.failure else CaseClass.ORDINARY
        order = list(CaseClass).index(case_class)
        return not self.result.blocking, _CHANGES.index(self.change), order


def by_cause(results: Iterable[ResultView]) -> list[Cause]:
    each = [
        Cause(result, failure)
        for result in results
        if result.is_notable
        for failure in result.failures or (None,)
    ]
    groups: dict[tuple[object, ...], Cause] = {}
    for cause in sorted(each, key=lambda cause: (cause.urgency, cause.result.op)):
        result = cause.result
        place = (result.op, result.runtime, result.device.model, result.blocking)
        first = groups.setdefault((*place, cause.change, cause.verdict, cause.name), cause)
        if first is not cause:
            first.others.append(cause)
    return list(groups.values())
