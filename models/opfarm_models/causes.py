"""Telling a job's failures once for each cause, with what to fix first at the top."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import BLAME_ORDER, CORRUPTS_MEMORY, Blame, Severity
from opfarm_models.messages.outlines import CauseOutline, Example, FindingRef
from opfarm_models.messages.results import CauseView, FailureItem, ResultView
from opfarm_ops.vocabulary import Verdict, in_dtype_order

TOP = 10  # the causes that a summary shows

_MISSING = re.compile(r"fallback: (\w+(?:, \w+)*) would run on the host")
_CHANGES = [Change.NEW, Change.UNKNOWN, None, Change.STILL, Change.FIXED]


@dataclass(frozen=True)
class Finding:
    """One failure of a cell. A fallback, an error or a fix has no `failure`."""

    result: ResultView
    failure: FailureItem | None

    @property
    def verdict(self) -> Verdict:
        return (self.failure or self.result).verdict

    @property
    def change(self) -> Change | None:
        return (self.failure or self.result).change

    @property
    def summary(self) -> str:
        return self.failure.summary if self.failure else self.result.reason

    @property
    def urgency(self) -> tuple[bool, int]:
        """What blocks the job comes first, and then what is new."""
        return not self.result.blocking, _CHANGES.index(self.change)

    def ref(self) -> FindingRef:
        result, failure = self.result, self.failure
        return FindingRef(result.cell, failure.id if failure else None, result.op, result.within_op)

    def example(self) -> Example:
        result = self.result
        return Example(
            verdict=self.verdict,
            change=self.change,
            summary=self.summary,
            crash_site=self.failure.crash_site if self.failure else None,
            source=result.source,
            runtime=result.runtime,
            device_model=result.device.model,
            fixes=result.fixes,
            known_failure=result.known_failure,
        )


@dataclass(frozen=True)
class Cause:
    """Findings that one fix should mend. The first of them shows it best."""

    findings: Sequence[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @cached_property
    def failures(self) -> list[FailureItem]:
        return [each.failure for each in self.findings if each.failure]

    @property
    def kernel(self) -> str | None:
        """A crash in shared code, such as a copy, is of no one kernel."""
        named = {each.kernel for each in self.failures} - {None}
        return named.pop() if len(named) == 1 else None

    @property
    def shared_damage(self) -> bool:
        return any(each.shared_damage for each in self.failures)

    @property
    def blame(self) -> Blame | None:
        return next((each.blame for each in self.failures if each.blame), None)

    @property
    def severity(self) -> Severity | None:
        found = (each.severity for each in self.failures)
        return min(found, key=lambda severity: severity.rank, default=None)

    @property
    def ops(self) -> list[str]:
        return list(dict.fromkeys(each.result.op for each in self.findings))

    @cached_property
    def cells(self) -> int:
        return len({each.result.id for each in self.findings})

    @property
    def cases(self) -> int:
        return sum(len(each.case_ids) for each in self.failures)

    @property
    def subject(self) -> str:
        """Where to look: a kernel, else a native function, else an op."""
        if self.shared_damage:
            return "(shared code)"
        if not self.failures and (missing := _MISSING.fullmatch(self.name)):
            return missing[1]
        site = self.first.failure.crash_site if self.first.failure else None
        return self.kernel or site or f"(op {self.ops[0]}{', ...' * (len(self.ops) > 1)})"

    @property
    def name(self) -> str:
        result, failure = self.first.result, self.first.failure
        if self.shared_damage:
            return CORRUPTS_MEMORY
        return failure.cause if failure else _reason(result) or result.fixes or result.verdict

    @property
    def reach(self) -> str:
        """`12 cells of 3 ops`"""
        ops = f" of {len(self.ops)} ops" if len(self.ops) > 1 else ""
        return counted(self.cells, "cell") + ops

    @property
    def rank(self) -> tuple[object, ...]:
        severity = self.severity.rank if self.severity else 0
        whose = BLAME_ORDER.index(self.blame)
        return not self.failures, whose, severity, -self.cells, -self.cases, self.subject

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """An error comes first, since the rest of the job may not be whole."""
        return self.first.verdict is not Verdict.ERROR, *self.first.urgency

    def outline(self) -> CauseOutline:
        return CauseOutline(
            findings=[each.ref() for each in self.findings],
            example=self.first.example(),
            kernel=self.kernel,
            shared_damage=self.shared_damage,
            blame=self.blame,
            severity=self.severity,
            reach=self.reach,
            urgency=self.urgency,
            view=self.view() if self.failures else None,
        )

    def view(self) -> CauseView:
        result, failure = self.first.result, self.failures[0]
        return CauseView(
            kernel=self.kernel,
            cause=self.name,
            blame=self.blame,
            severity=self.severity,
            cells=self.cells,
            cases=self.cases,
            failure=failure.id,
            summary=failure.summary,
            crash_site=failure.crash_site,
            causes=list(dict.fromkeys(each.cause for each in self.failures)),
            ops=self.ops,
            dtypes=in_dtype_order(each.result.dtype for each in self.findings),
            runtime=result.runtime,
            environment=result.environment,
            device=result.device,
            change=failure.change,
            blocking=result.blocking,
        )


def by_cause(results: Iterable[ResultView]) -> list[Cause]:
    """The device's before the framework's, then by severity, then by the number of cells."""
    groups: dict[tuple[Hashable, Blame | None], list[Finding]] = defaultdict(list)
    for result in results:
        for failure in (result.failures or (None,)) if result.is_notable else ():
            finding = Finding(result, failure)
            groups[_key(finding), failure.blame if failure else None].append(finding)
    for key, blame in list(groups):
        # The CPU lacks many dtypes. Those failures join what the other dtypes have shown.
        if blame is None and (key, Blame.DEVICE) in groups:
            groups[key, Blame.DEVICE] += groups.pop((key, None))
    causes = (Cause(sorted(findings, key=_best_first)) for findings in groups.values())
    return sorted(causes, key=lambda cause: cause.rank)


def by_urgency(results: Iterable[ResultView]) -> list[Cause]:
    """For a summary, in which a job's old failures must not crowd out the one that blocks it."""
    return sorted(by_cause(results), key=lambda cause: cause.urgency)


def rest_of(causes: Sequence[Cause]) -> str:
    """A sentence on the causes that a summary leaves out, or nothing."""
    counts: dict[str, int] = defaultdict(int)
    for cause in causes[TOP:]:
        counts[cause.blame or ("no control" if cause.failures else cause.first.verdict)] += 1
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    return f"And {counted(len(causes) - TOP, 'more cause')}: {kinds}." if counts else ""


def _key(finding: Finding) -> Hashable:
    result, failure = finding.result, finding.failure
    place = (result.device.model, result.runtime, result.environment)
    if failure is None:
        return place, result.verdict, result.change, result.blocking, _reason(result) or result.op
    if failure.shared_damage:
        return place, "shared damage"
    # Whichever kernel hangs on a chip, the host waits for it in the same function.
    if failure.crash_site and not (failure.kernel and failure.verdict is Verdict.TIMEOUT):
        return place, "native", failure.crash_site
    if failure.kernel:
        return place, "kernel", failure.kernel, failure.severity is Severity.CRITICAL
    if failure.cause.startswith("raises") and failure.blame is not Blame.FRAMEWORK:
        return place, "exception", failure.cause  # One wrong registration stops every op using it.
    return place, "op", result.op, failure.cause


def _reason(result: ResultView) -> str:
    return "" if result.verdict is Verdict.PASS else result.reason.partition("\n")[0]


def _best_first(finding: Finding) -> tuple[object, ...]:
    """The worst, in the call that runs the fewest other kernels."""
    if (failure := finding.failure) is None:
        return finding.urgency, finding.result.op
    is_other_op = failure.kernel not in (finding.result.op, f"{finding.result.op}_grad")
    how = (failure.blame is None, failure.severity.rank, len(failure.kernels), is_other_op)
    return finding.urgency, how, not failure.confirmed, finding.result.id
