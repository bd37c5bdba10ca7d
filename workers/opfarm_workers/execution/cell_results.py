"""The running account of one cell, and its report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from opfarm_models.messages.reports import CellReport, Failure
from opfarm_ops.modes import mode_named
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, CellSpec, Verdict
from opfarm_runner.protocol import Status
from opfarm_workers.execution.case_results import Observation, Subject

_MOST_REASONS = 5
_SMALL_BYTES = 16_000
# Each of these costs a kill timer or a slow start, and the cell's verdict is settled by the first.
_MOST_TIMEOUTS = 8
_MOST_SLOW_RESTARTS = 16
_NEVER_DECOMPOSED = frozenset({Status.NOT_DECOMPOSED, Status.REFUSED_BY_API})


class CellRecord:
    """Keeps large outputs only for the plainest case of each cause, to bound a shard's memory."""

    def __init__(
        self, cell: CellSpec, subjects: Sequence[Subject], *, restarts_cheaply: bool
    ) -> None:
        self.cell = cell
        self.subjects = subjects
        self.seen: dict[Subject, Observation] = {}
        self.seconds = 0.0
        self.remarks: list[str] = []
        self._plainest: dict[str, Observation] = {}
        self._deaths = Counter[Verdict]()
        self._restarts_cheaply = restarts_cheaply
        self.has_given_up = False

    def add(self, observation: Observation) -> None:
        """Record a case's verdict, in place of any earlier one."""
        self.seen[observation.subject] = observation
        if not observation.is_fault:
            observation.outcome.outputs = ()
            return
        self._deaths[observation.verdict] += 1
        self.has_given_up = self._deaths[Verdict.TIMEOUT] >= _MOST_TIMEOUTS or (
            self._deaths[Verdict.CRASH] >= _MOST_SLOW_RESTARTS and not self._restarts_cheaply
        )
        rival = self._plainest.setdefault(observation.cause, observation)
        if rival is not observation:
            kept, spare = sorted((rival, observation), key=lambda each: each.subject.plainness)
            self._plainest[observation.cause] = kept
            if sum(output.nbytes for output in spare.outcome.outputs) > _SMALL_BYTES:
                spare.outcome.outputs = ()

    def faults(self) -> list[Observation]:
        return [observation for observation in self.seen.values() if observation.is_fault]

    def report(
        self, failures: list[Failure], repeats: dict[str, list[Verdict]]
    ) -> CellReport | None:
        """None if the cell turns out not to exist."""
        observations = self._existing()
        if not observations:
            return None
        not_passed = [each for each in observations if each.verdict is not Verdict.PASS]
        failing = {
            each.subject.case.case_class
            for each in not_passed
            if each.verdict in KERNEL_FAULTS or each.verdict is Verdict.FLAKY
        }
        errors = [each.worst_error for each in observations if each.worst_error is not None]
        return CellReport(
            **vars(self.cell),
            case_ids=[each.subject.case.id for each in observations],
            not_passed={each.subject.case.id: each.verdict for each in not_passed},
            failing_classes=[case_class for case_class in CaseClass if case_class in failing],
            reason="\n".join([*_reasons(not_passed), *self.remarks][:_MOST_REASONS]),
            worst_error=max(errors, default=None),
            kernels=sorted({kernel for each in observations for kernel in each.outcome.kernels}),
            allowances=sorted({name for each in observations for name in each.allowances}),
            failures=failures,
            repeats=repeats,
            seconds=self.seconds,
        )

    def _existing(self) -> list[Observation]:
        observations = [self.seen[subject] for subject in self.subjects]
        valid = [each for each in observations if not each.subject.case.must_raise]
        if mode_named(self.cell.mode).only_if_decomposed and all(
            each.outcome.status in _NEVER_DECOMPOSED for each in valid
        ):
            return []
        if valid and all(each.verdict in (Verdict.UNSUPPORTED, Verdict.ERROR) for each in valid):
            # Where no valid call runs, an invalid one proves nothing by raising.
            observations = [
                replace(valid[0], subject=each.subject) if each.verdict is Verdict.PASS else each
                for each in observations
            ]
        return [each for each in observations if each.outcome.status is not Status.NOT_DECOMPOSED]


def _reasons(not_passed: Iterable[Observation]) -> list[str]:
    """Why cases were not judged. The reason for the cell's own verdict comes first."""
    unjudged = [each for each in not_passed if not each.cause]
    unjudged.sort(key=lambda each: list(Verdict).index(each.verdict))
    return list(dict.fromkeys(each.summary for each in unjudged))
