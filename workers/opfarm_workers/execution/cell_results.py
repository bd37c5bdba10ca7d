"""The running account of one cell, and its report."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from opfarm_models.messages.kernels import KernelCount
from opfarm_models.messages.reports import NOT_JUDGED, NOT_RUN, CellReport, Failure, Symptom
from opfarm_ops.modes import mode_named
from opfarm_ops.vocabulary import WRONG, CaseClass, CellSpec, Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution.case_groups import likeness
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun

GIVEN_UP = f"{NOT_RUN}: too many cases of this cell had already hung or crashed"

_MOST_REASONS = 5
_REASON_CHARS = 500
_SMALL_BYTES = 16_000
_DO_NOT_EXIST = frozenset({Status.NOT_DECOMPOSED, Status.NO_SUCH_FORM})
_NEVER_DECOMPOSED = _DO_NOT_EXIST | {Status.REFUSED_BY_API}


class CellRecord:
    """Keeps large outputs only for the simplest case of each cause, to bound a shard's memory."""

    def __init__(self, cell: CellSpec, runs: Sequence[CaseRun]) -> None:
        self.cell = cell
        self.runs = list(runs)
        self.seen: dict[CaseRun, CaseResult] = {}
        self.seconds = 0.0
        self.timeouts = 0
        self.remarks: list[str] = []
        self._simplest: dict[Hashable, CaseResult] = {}

    def add(self, result: CaseResult) -> None:
        """Record a case's verdict, in place of any earlier one."""
        self.seen[result.run] = result
        if not result.is_fault:
            result.outcome.outputs = ()
            return
        self.timeouts += result.verdict is Verdict.TIMEOUT
        kind = likeness(result), result.kernels
        previous = self._simplest.setdefault(kind, result)
        if previous is not result:
            kept, spare = sorted((previous, result), key=lambda each: each.run.simplicity)
            self._simplest[kind] = kept
            if sum(output.nbytes for output in spare.outcome.outputs) > _SMALL_BYTES:
                spare.outcome.outputs = ()

    def faults(self) -> list[CaseResult]:
        return [result for result in self.seen.values() if result.is_fault]

    def report(self, failures: list[Failure]) -> CellReport | None:
        """None if the cell turns out not to exist."""
        results = self._existing()
        if not results:
            return None
        not_passed = [each for each in results if each.verdict is not Verdict.PASS]
        failing = {each.run.case.case_class for each in not_passed if each.verdict in WRONG}
        judged = [each for each in results if each.verdict in WRONG or _shows_kernels_right(each)]
        errors = [each.worst_error for each in results if each.worst_error is not None]
        return CellReport(
            **vars(self.cell),
            case_ids=[each.run.case.id for each in results],
            not_passed={each.run.case.id: each.verdict for each in not_passed},
            failing_classes=[case_class for case_class in CaseClass if case_class in failing],
            reason="\n".join([*_reasons(not_passed), *self.remarks][:_MOST_REASONS]),
            worst_error=max(errors, default=None),
            kernels=sorted({kernel.name for each in judged for kernel in each.kernels}),
            kernel_counts=_kernel_counts(results),
            allowances=sorted({name for each in results for name in each.allowances}),
            conventions=sorted({reason for each in results for reason in each.conventions}),
            failures=failures,
            symptoms={each.run.case.id: [found] for each in results if (found := _symptom(each))},
            seconds=self.seconds,
        )

    def _existing(self) -> list[CaseResult]:
        results = [self.seen[run] for run in self.runs]
        valid = [each for each in results if each.has_answer]
        if mode_named(self.cell.mode).only_if_decomposed and all(
            each.outcome.status in _NEVER_DECOMPOSED for each in valid
        ):
            return []
        if valid and all(each.verdict in (Verdict.UNSUPPORTED, Verdict.ERROR) for each in valid):
            # Where no valid call runs, an invalid or undefined one proves nothing.
            results = [
                replace(valid[0], run=each.run) if each.verdict is Verdict.PASS else each
                for each in results
            ]
        return [each for each in results if each.outcome.status not in _DO_NOT_EXIST]


def _shows_kernels_right(result: CaseResult) -> bool:
    """The pass of an invalid or undefined call says nothing of what its kernels compute."""
    return result.verdict is Verdict.PASS and result.has_answer


def _kernel_counts(results: Sequence[CaseResult]) -> list[KernelCount]:
    passed = Counter(k for each in results if _shows_kernels_right(each) for k in each.kernels)
    on_host = Counter(k for each in results if each.outcome.host_kernels for k in each.host_kernels)
    return [
        KernelCount(kernel=kernel, passed=passed[kernel], on_host=on_host[kernel])
        for kernel in sorted(passed + on_host, key=lambda each: (each.name, each.dtype))
    ]


def _symptom(result: CaseResult) -> Symptom | None:
    if result.summary == GIVEN_UP:
        return Symptom(verdict=Verdict.ERROR, cause=NOT_RUN)
    if result.summary.startswith(NOT_JUDGED):
        return Symptom(verdict=result.verdict, cause=NOT_JUDGED, digest=result.digest)
    if result.verdict in WRONG or result.digest:
        return result.symptom.model_copy(update={"digest": result.digest})
    if result.run.is_named and result.verdict is not Verdict.PASS:
        return Symptom(verdict=result.verdict, reason=result.summary[-_REASON_CHARS:])
    return None


def _reasons(not_passed: Iterable[CaseResult]) -> list[str]:
    """Why cases were not judged. The reason for the cell's own verdict comes first."""
    unjudged = [each for each in not_passed if not each.cause]
    unjudged.sort(key=lambda each: (list(Verdict).index(each.verdict), not each.digest))
    return list(dict.fromkeys(each.summary for each in unjudged))
