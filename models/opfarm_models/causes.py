"""Telling failures once for each cause, with what to fix first at the top."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import BLAME_ORDER, CORRUPTS_MEMORY, Blame, Severity
from opfarm_models.messages.outlines import CauseOutline, Extent, FindingRef
from opfarm_models.messages.results import CauseView, FailureItem, ResultView
from opfarm_ops.vocabulary import Verdict

TOP = 10  # the causes that a summary shows

_MISSING = re.compile(r"fallback: (\w+(?:, \w+)*) would run on the host")
_SUMMARY_CHARS = 300
_CHANGES = [Change.NEW, Change.UNKNOWN, None, Change.STILL, Change.FIXED]


@dataclass(frozen=True)
class Finding:
    """One failure of a cell. A fallback, a missing kernel, an error or a fix has no `failure`."""

    result: ResultView
    failure: FailureItem | None

    @property
    def verdict(self) -> Verdict:
        verdict = (self.failure or self.result).verdict
        # A cell that misses a kernel for only some of its cases still passes.
        misses_kernel = self.result.blocking or self.change is Change.NEW
        return Verdict.UNSUPPORTED if verdict is Verdict.PASS and misses_kernel else verdict

    @property
    def reason(self) -> str:
        return "" if self.verdict is Verdict.PASS else self.result.reason.partition("\n")[0]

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
        return FindingRef(
            cell=result.cell,
            result=result.id,
            device_id=result.device.id,
            op=result.op,
            within_op=result.within_op,
            dtype=result.dtype,
            mode=result.mode,
            check=result.check,
            verdict=self.verdict,
            change=self.change,
            known_failure=result.known_failure if result.is_known else None,
            summary=self.summary[:_SUMMARY_CHARS],
            failure=failure.id if failure else None,
            severity=failure.severity if failure else None,
            blame=failure.blame if failure else None,
            case_class=failure.case_class if failure else None,
            cases=len(failure.case_ids) if failure else 0,
        )


@dataclass(frozen=True)
class Cause:
    """Findings that one fix should mend. The first of them shows it best."""

    findings: Sequence[Finding]

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> "Cause":
        return cls(sorted(findings, key=_best_first))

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

    @cached_property
    def refs(self) -> list[FindingRef]:
        return [each.ref() for each in self.findings]

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.refs)

    @property
    def missing(self) -> list[str]:
        """The kernels for want of which it falls back."""
        found = None if self.failures else _MISSING.fullmatch(self.name)
        return found[1].split(", ") if found else []

    @property
    def crash_site(self) -> str | None:
        return self.first.failure.crash_site if self.first.failure else None

    @property
    def subject(self) -> str:
        """Where to look: a kernel, else a native function, else an op."""
        if self.shared_damage:
            return "(shared code)"
        ops = self.extent.ops
        named = ", ".join(self.missing) or self.kernel or self.crash_site
        return named or f"(op {ops[0]}{', ...' * (len(ops) > 1)})"

    @property
    def name(self) -> str:
        first = self.first
        if self.shared_damage:
            return CORRUPTS_MEMORY
        if first.failure:
            return first.failure.cause
        return first.reason or first.result.fixes or first.verdict

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """An error comes first, since the rest of the job may not be whole."""
        return self.first.verdict is not Verdict.ERROR, *self.first.urgency

    def outline(self) -> CauseOutline:
        result = self.first.result
        return CauseOutline(
            findings=self.refs,
            extent=self.extent,
            name=self.name,
            subject=self.subject,
            kernels=self.missing or sorted({each.kernel for each in self.failures if each.kernel}),
            kernel=self.kernel,
            crash_site=self.crash_site,
            shared_damage=self.shared_damage,
            blame=self.blame,
            source=result.source,
            runtime=result.runtime,
            device=result.device,
            environment=result.environment,
            fixes=result.fixes,
            urgency=self.urgency,
            view=self.view() if self.failures else None,
        )

    def view(self) -> CauseView:
        result, failure = self.first.result, self.failures[0]
        return CauseView(
            kernel=self.kernel,
            cause=self.name,
            blame=self.blame,
            **self.extent._asdict(),
            failure=failure.id,
            summary=failure.summary,
            crash_site=failure.crash_site,
            causes=list(dict.fromkeys(each.cause for each in self.failures)),
            runtime=result.runtime,
            environment=result.environment,
            device=result.device,
            change=failure.change,
            blocking=result.blocking,
        )


def by_cause(results: Iterable[ResultView]) -> list[Cause]:
    """In the order of `rank`."""
    return sorted(map(Cause.of, grouped(results)), key=rank)


def grouped(results: Iterable[ResultView]) -> list[list[Finding]]:
    """The findings of each cause."""
    groups: dict[tuple[Hashable, Blame | None], list[Finding]] = defaultdict(list)
    for result in results:
        for failure in (result.failures or (None,)) if result.is_notable else ():
            finding = Finding(result, failure)
            groups[_key(finding), failure.blame if failure else None].append(finding)
    for key, blame in list(groups):
        # The CPU lacks many dtypes. Those failures join what the other dtypes have shown.
        if blame is None and (key, Blame.DEVICE) in groups:
            groups[key, Blame.DEVICE] += groups.pop((key, None))
    return list(groups.values())


def rank(cause: Cause | CauseOutline) -> tuple[object, ...]:
    """The device's before the framework's, then by severity, then by the number of cells."""
    severity, cells, cases, *_ = cause.extent
    whose, how_bad = BLAME_ORDER.index(cause.blame), severity.rank if severity else 0
    return severity is None, whose, how_bad, -cells, -cases, cause.subject


def narrowed(
    causes: Iterable[CauseOutline], findings_of: Callable[[CauseOutline], list[FindingRef]]
) -> list[CauseOutline]:
    """Each with only some of its findings, and ranked by those."""
    left = []
    for cause in causes:
        findings = findings_of(cause)
        if len(findings) == len(cause.findings):
            left.append(cause)
        elif findings:
            changed = {"findings": findings, "extent": Extent.of(findings)}
            left.append(cause.model_copy(update=changed))
    return sorted(left, key=rank)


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
        return place, finding.verdict, result.change, result.blocking, finding.reason or result.op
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


def _best_first(finding: Finding) -> tuple[object, ...]:
    """The worst, in the call that runs the fewest other kernels."""
    if (failure := finding.failure) is None:
        return finding.urgency, finding.result.op
    is_other_op = failure.kernel not in (finding.result.op, f"{finding.result.op}_grad")
    how = (failure.blame is None, failure.severity.rank, len(failure.kernels), is_other_op)
    return finding.urgency, how, not failure.confirmed, finding.result.id
