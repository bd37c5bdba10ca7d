"""A group of cases that fail alike, and what is known about it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from opfarm_models.messages.kernels import Blame, Kernel, site_of
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.runners import Stack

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
    blame: Blame | None = None
    unshrunk: CaseResult | None = None
    stack: Stack | None = None
    # Where such a process dies says nothing of the kernel that did the damage.
    follows_corruption: bool = False

    @classmethod
    def of(cls, members: list[CaseResult]) -> "CaseGroup":
        representative = min(members, key=lambda each: each.run.simplicity)
        return cls(
            members,
            representative,
            representative.verdict,
            [(IN_THE_SHARD, representative.verdict)],
            blame=representative.blame,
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

    @property
    def kernels(self) -> frozenset[Kernel]:
        """Those that all its cases ran, so that each could explain it."""
        return frozenset.intersection(*(each.kernels for each in self.members))

    def shrink_to(self, smaller: CaseResult) -> None:
        if smaller is not self.representative:
            self.unshrunk, self.representative = self.representative, smaller

    def note(self, how: str, results: Iterable[CaseResult]) -> None:
        self.attempts += [(how, each.verdict) for each in results]


def likeness(fault: CaseResult) -> Hashable:
    """Faults that differ in this are never of one group."""
    site = site_of(fault.stack.frames) if fault.stack and fault.verdict is Verdict.CRASH else None
    return fault.cause, fault.blame, site and site.function


def group_by_cause(faults: Iterable[CaseResult]) -> list[CaseGroup]:
    """Like faults are of one group if they all ran the kernels of the one that ran the fewest."""
    found: dict[Hashable, dict[frozenset[Kernel], list[CaseResult]]] = defaultdict(dict)
    for fault in sorted(faults, key=lambda each: len(each.kernels)):
        groups, ran = found[likeness(fault)], fault.kernels
        fewest = next((some for some in groups if some and some <= ran), ran)
        groups.setdefault(fewest, []).append(fault)
    return [CaseGroup.of(members) for groups in found.values() for members in groups.values()]
