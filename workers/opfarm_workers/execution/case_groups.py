"""A group of cases that fail alike, and what is known about it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun

IN_THE_SHARD = "in the shard"
ALONE = "alone"
IN_A_BATCH = "in a fresh runner, with other failures"
ANOTHER_ALONE = "another case of the op, which crashes alone"
AFTER_PREDECESSORS = "after its predecessors"
REPEATEDLY = "many times over, alone"


@dataclass(eq=False)
class CaseGroup:
    """To fail, its `representative` must run `times` times, after its `prerequisites`."""

    members: list[CaseResult]
    representative: CaseResult
    verdict: Verdict
    attempts: list[tuple[str, Verdict]]
    confirmed: bool = False
    prerequisites: list[CaseRun] = field(default_factory=list)
    times: int = 1

    @classmethod
    def of(cls, members: list[CaseResult]) -> "CaseGroup":
        representative = min(members, key=lambda each: each.run.simplicity)
        return cls(
            members,
            representative,
            representative.verdict,
            [(IN_THE_SHARD, representative.verdict)],
        )

    @property
    def op(self) -> str:
        return self.representative.run.case.op.name

    @property
    def has_passed(self) -> bool:
        return any(verdict is Verdict.PASS for _, verdict in self.attempts)

    @property
    def others(self) -> list[CaseResult]:
        return [each for each in self.members if each.run is not self.representative.run]

    def note(self, how: str, results: Iterable[CaseResult]) -> None:
        self.attempts += [(how, each.verdict) for each in results]


def group_by_cause(faults: Iterable[CaseResult]) -> list[CaseGroup]:
    groups = defaultdict(list)
    for fault in faults:
        groups[fault.cause].append(fault)
    return [CaseGroup.of(members) for members in groups.values()]
