"""A verdict for each kernel and dtype, beside those of the ops."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from opfarm_models.database import Session
from opfarm_models.messages.kernels import BLAME_ORDER, Blame, Kernel, Severity
from opfarm_models.messages.reports import FailureSummary
from opfarm_models.messages.results import UNTESTED, DeviceRef, KernelVerdict
from opfarm_models.queries import kernels
from opfarm_models.tables.results import FailureGroup, Place
from opfarm_ops.vocabulary import Verdict


@dataclass
class _Evidence:
    is_registered: bool = False
    counts: Counter[Verdict] = field(default_factory=Counter)
    blames: set[Blame | None] = field(default_factory=set)
    # Failing cases that ran it: those that another kernel explains, and those that none does.
    explained: int = 0
    unexplained: int = 0

    def add(self, name: str, failure: FailureSummary) -> None:
        if failure.kernel == name:
            self.counts[failure.verdict] += len(failure.case_ids)
            self.blames.add(failure.blame)
        elif failure.kernel:
            self.explained += len(failure.case_ids)
        else:
            self.unexplained += len(failure.case_ids)

    def include(self, other: "_Evidence") -> None:
        self.counts.update(other.counts)
        self.blames |= other.blames
        self.explained += other.explained
        self.unexplained += other.unexplained

    def verdict(self) -> tuple[Verdict | None, str]:
        verdict = Verdict.of_cell(+self.counts) if +self.counts else None
        if verdict in (None, Verdict.PASS) and self.unexplained:
            return None, "it may be at fault in a failure that no kernel is known to explain"
        if verdict is None:
            return None, "another kernel failed all its cases" if self.explained else UNTESTED
        return verdict, ""


class OpEvidence(NamedTuple):
    """What the results of one op show."""

    op: str
    kernels: dict[tuple[Place, Kernel], _Evidence]


def of_job(session: Session, job_id: int) -> list[KernelVerdict]:
    picked = kernels.of_job(job_id)
    return of_results(session, picked, read_evidence(session, picked, failures=picked))


def read_evidence(
    session: Session, results: kernels.Picked, *, failures: kernels.Picked
) -> list[OpEvidence]:
    by_op: dict[str, dict[tuple[Place, Kernel], _Evidence]]
    by_op = defaultdict(lambda: defaultdict(_Evidence))
    for op, place, count in kernels.counts(session, results):
        counts = {Verdict.PASS: count.passed, Verdict.FALLBACK: count.on_host}
        by_op[op][place, count.kernel].counts.update(counts)
    for cell, group in kernels.failures(session, failures):
        for kernel in _suspects(session, group):
            by_op[cell.op][cell.key.place, kernel].add(kernel.name, group.summary)
    return list(map(OpEvidence._make, by_op.items()))


def of_results(
    session: Session, picked: kernels.Picked, evidence: Iterable[OpEvidence]
) -> list[KernelVerdict]:
    """`evidence` is that of the picked results."""
    found: dict[tuple[Place, Kernel], _Evidence] = defaultdict(_Evidence)
    devices: dict[Place, DeviceRef] = {}
    for place, device, registered in kernels.registries(session, picked):
        devices.setdefault(place, device)
        for name, dtypes in registered.items():
            for dtype in dtypes:
                found[place, Kernel(name=name, dtype=dtype)].is_registered = True
    for op in evidence:
        for key, shown in op.kernels.items():
            found[key].include(shown)
    keys = sorted(found, key=lambda key: (key[0], key[1].name, key[1].dtype))
    return [_view(place, kernel, devices[place], found[place, kernel]) for place, kernel in keys]


def _suspects(session: Session, group: FailureGroup) -> list[Kernel]:
    """Some runtimes name no kernel for a call that crashes or raises. Its cell's stand in."""
    failure = group.summary
    is_the_apis = failure.blame is Blame.FRAMEWORK and failure.severity is not Severity.CRITICAL
    if failure.kernels or is_the_apis:
        return failure.kernels
    return kernels.most_passed(session, group.result_id)


def _view(place: Place, kernel: Kernel, device: DeviceRef, evidence: _Evidence) -> KernelVerdict:
    verdict, reason = evidence.verdict()
    return KernelVerdict(
        kernel=kernel.name,
        dtype=kernel.dtype,
        device=device,
        verdict=verdict,
        cases=evidence.counts.total(),
        counts=+evidence.counts,
        blame=next((each for each in BLAME_ORDER if each in evidence.blames), None),
        reason=reason,
        registered=evidence.is_registered,
        runtime=place.runtime,
        environment=place.environment,
    )
