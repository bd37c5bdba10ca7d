"""Which kernel explains each failure, among those that its cases ran."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opfarm_api.gate.shared_damage import mark_shared_damage
from opfarm_models.database import Session
from opfarm_models.messages.kernels import Blame, Kernel, Severity
from opfarm_models.messages.reports import FailureSummary
from opfarm_models.queries import kernels
from opfarm_models.symptoms import is_slight
from opfarm_models.tables.results import Cell, FailureGroup, Place


def settle(session: Session, job_id: int) -> None:
    """A worker sees only one shard, so its guess is replaced once the job has ended."""
    failures = kernels.failures(session, kernels.of_job(job_id))
    _name_kernels(session, job_id, failures)
    _agree_within_cells(failures)
    mark_shared_damage(failures)


def _name_kernels(
    session: Session, job_id: int, failures: Sequence[tuple[Cell, FailureGroup]]
) -> None:
    rivals: dict[tuple[Place, bool, bool, bool], list[FailureGroup]] = defaultdict(list)
    for cell, group in failures:
        failure, place = group.summary, cell.key.place
        is_critical = failure.severity is Severity.CRITICAL
        raises = failure.cause.startswith("raises")
        rivals[place, failure.blame is Blame.FRAMEWORK, is_critical, raises].append(group)
    if all(len(each.summary.kernels) < 2 for groups in rivals.values() for each in groups):
        return
    passed: dict[Place, Counter[Kernel]] = defaultdict(Counter)
    for _, place, count in kernels.counts(session, kernels.of_job(job_id)):
        passed[place][count.kernel] += count.passed
    for (place, *_), groups in rivals.items():
        culprits = explain([group.summary for group in groups], passed[place])
        for group, kernel in zip(groups, culprits, strict=True):
            if kernel != group.summary.kernel:
                group.summary = group.summary.model_copy(update={"kernel": kernel})


def _agree_within_cells(failures: Sequence[tuple[Cell, FailureGroup]]) -> None:
    """Failures that shrank to the same case are one, whatever else their larger cases ran."""
    simplest: dict[tuple[int, str, str], FailureSummary] = {}
    for cell, group in sorted(failures, key=lambda each: len(each[1].summary.kernels)):
        own = group.summary
        kernel = simplest.setdefault((cell.id, own.case_id, own.cause), own).kernel
        if kernel != own.kernel and any(each.name == kernel for each in own.kernels):
            group.summary = own.model_copy(update={"kernel": kernel})


def explain(failures: Sequence[FailureSummary], passed: Mapping[Kernel, int]) -> list[str | None]:
    """As few kernels as can be: one that fails by itself also explains the calls that use it."""
    alone: dict[Kernel, int] = {}
    far_off: set[Kernel] = set()
    lone_causes: set[tuple[str, str]] = set()
    for failure in failures:
        if len(failure.kernels) == 1:
            [kernel], rank = failure.kernels, failure.severity.rank
            alone[kernel] = min(rank, alone.get(kernel, rank))
            lone_causes.add((kernel.name, failure.cause))
            if not is_slight(failure.cause):
                far_off.add(kernel)
    suspects = {
        at: _suspects(each, alone, far_off) or _in_other_dtypes(each, lone_causes)
        for at, each in enumerate(failures)
    }
    cleared = _mostly_right(failures, passed)
    for at, failure in enumerate(failures):
        # The framework may have composed right kernels wrongly. A device can't have.
        if failure.blame is Blame.FRAMEWORK:
            suspects[at] -= cleared
    found = dict(_most_suspect_first(failures, suspects, passed))
    return [found.get(at) for at in range(len(failures))]


def _suspects(
    failure: FailureSummary, alone: Mapping[Kernel, int], far_off: set[Kernel]
) -> set[Kernel]:
    """A kernel that is only imprecise, or wrong only for NaN, does not explain a worse failure."""
    rank = failure.severity.rank
    known = {kernel for kernel in failure.kernels if alone.get(kernel, rank + 1) <= rank}
    # Cancellation can magnify a slight error, so that is the second choice for a large one.
    alike = known - far_off if is_slight(failure.cause) else known & far_off
    return alike or known


def _in_other_dtypes(failure: FailureSummary, lone_causes: set[tuple[str, str]]) -> set[Kernel]:
    """Those that raise the same exception by themselves in some dtype, or else all that ran."""
    same = {kernel for kernel in failure.kernels if (kernel.name, failure.cause) in lone_causes}
    return same if same and failure.cause.startswith("raises") else set(failure.kernels)


def _mostly_right(failures: Sequence[FailureSummary], passed: Mapping[Kernel, int]) -> set[Kernel]:
    """Kernels that fail only as parts of other ops, and in fewer cases than they pass."""
    failed = Counter[Kernel]()
    for failure in failures:
        failed.update(dict.fromkeys(failure.kernels, len(failure.case_ids)))
    own = {kernel for each in failures for kernel in each.kernels if kernel.name == each.kernel}
    return {kernel for kernel in failed.keys() - own if failed[kernel] < passed.get(kernel, 0)}


def _most_suspect_first(
    failures: Sequence[FailureSummary],
    suspects: Mapping[int, set[Kernel]],
    passed: Mapping[Kernel, int],
) -> Iterator[tuple[int, str | None]]:
    """Give the kernel with the best Ochiai score all the failures that it is in, and repeat."""
    unexplained: dict[Kernel, set[int]] = defaultdict(set)
    failed = Counter[Kernel]()
    for at, some in suspects.items():
        for kernel in some:
            unexplained[kernel].add(at)
            failed[kernel] += len(failures[at].case_ids)
    while failed := +failed:
        scores = {kernel: n * n / (n + passed.get(kernel, 0)) for kernel, n in failed.items()}
        best = max(scores, key=lambda kernel: (scores[kernel], kernel.name, kernel.dtype))
        explained = set(unexplained[best])
        tied = {
            kernel.name
            for kernel in suspects[min(explained)]
            if scores[kernel] == scores[best] and unexplained[kernel] == explained
        }
        for at in explained:
            # Among kernels that always ran together, only the worker's guess is left: the op's own.
            guess = failures[at].kernel
            yield at, best.name if len(tied) == 1 else guess if guess in tied else None
            for kernel in suspects[at]:
                unexplained[kernel].remove(at)
                failed[kernel] -= len(failures[at].case_ids)
