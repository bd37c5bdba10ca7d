"""A group of cases that fail alike, and what is known about it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_results import Observation, Subject

IN_THE_SHARD = "in the shard"
ALONE = "alone"
AFTER_PREDECESSORS = "after its predecessors"
REPEATEDLY = "many times over, alone"


@dataclass(eq=False)
class Finding:
    """`shown` stands for the `members`. To fail, it must run `times` times, after `needs`."""

    members: list[Observation]
    shown: Observation
    verdict: Verdict
    attempts: list[tuple[str, Verdict]]
    confirmed: bool = False
    needs: list[Subject] = field(default_factory=list)
    times: int = 1

    @classmethod
    def of(cls, members: list[Observation]) -> "Finding":
        shown = min(members, key=lambda each: each.subject.plainness)
        return cls(members, shown, shown.verdict, [(IN_THE_SHARD, shown.verdict)])

    @property
    def others(self) -> list[Observation]:
        return [each for each in self.members if each.subject is not self.shown.subject]

    def note(self, how: str, observations: Iterable[Observation]) -> None:
        self.attempts += [(how, each.verdict) for each in observations]


def group_by_cause(faults: Iterable[Observation]) -> list[Finding]:
    groups = defaultdict(list)
    for fault in faults:
        groups[fault.cause].append(fault)
    return [Finding.of(members) for members in groups.values()]
