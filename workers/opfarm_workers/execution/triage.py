"""Decides which failures are real, which depend on earlier cases, and which are flaky."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_results import Observation, Subject
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.failure_groups import (
    AFTER_PREDECESSORS,
    ALONE,
    REPEATEDLY,
    Finding,
    group_by_cause,
)
from opfarm_workers.execution.replay import HAMMER_BLOWS, OutOfTimeError, Replayer
from opfarm_workers.execution.sessions import RunnerSession

_CORRUPTS_MEMORY = "corrupts memory"


def confirm(records: Sequence[CellRecord], replayer: Replayer) -> dict[CellRecord, list[Finding]]:
    """Each cell's findings. The records' verdicts are revised to agree with them."""
    return _Inquiry(records, replayer).run()


class _Inquiry:
    def __init__(self, records: Sequence[CellRecord], replayer: Replayer) -> None:
        self._replayer = replayer
        self._records = records
        self._record_of = {subject: record for record in records for subject in record.subjects}
        found = [finding for record in records for finding in group_by_cause(record.faults())]
        self._open = deque(sorted(found, key=lambda finding: finding.shown.subject.plainness))
        self._closed: list[Finding] = []
        self._corrupters: set[Subject] = set()

    def run(self) -> dict[CellRecord, list[Finding]]:
        if self._replayer.bench.limits.triage_budget:
            self._examine_open()
            with suppress(OutOfTimeError):
                self._look_for_bystanders()
        return self._by_cell([*self._closed, *self._open])

    def _examine_open(self) -> None:
        while self._open:
            finding = self._open.popleft()
            self._closed.append(finding)
            with suppress(OutOfTimeError):
                self._examine(finding)

    def _examine(self, finding: Finding) -> None:
        first = finding.shown
        alone = self._alone(finding)
        if not all(each.is_fault or each.verdict is Verdict.PASS for each in alone):
            return  # the host got in the way, so nothing was learnt
        if alone[0].is_fault and alone[0].verdict is not first.verdict:
            self._revise(finding, alone[0])
        elif all(each.is_fault for each in alone):
            finding.confirmed = True
            finding.shown = next((each for each in alone if each.fails_like(first)), alone[0])
        elif alone[-1].verdict is Verdict.CRASH and not alone[0].is_fault:
            self._blame(alone[-1])
            self._reopen_others(finding)
        elif any(each.is_fault for each in alone):
            self._call_flaky(finding)
        else:
            self._examine_order(finding, alone[0])

    def _alone(self, finding: Finding) -> list[Observation]:
        """Two more runs, which with the first make the three that blaming a chip calls for."""
        subject, replayer = finding.shown.subject, self._replayer
        limits = replayer.bench.limits
        if finding.verdict is Verdict.TIMEOUT:
            alone = [replayer.wait_out(subject, limits.confirming_timeout)]
        else:
            alone = replayer.replay([subject, subject])
        if alone[0].verdict is Verdict.TIMEOUT:
            alone.append(replayer.wait_out(subject, limits.kernel_timeout))
        elif alone[0].verdict is Verdict.CRASH and replayer.has_time:
            alone += replayer.replay([subject])
        finding.note(ALONE, alone)
        return alone

    def _examine_order(self, finding: Finding, passed: Observation) -> None:
        """The case passes alone."""
        if finding.verdict is Verdict.TIMEOUT:
            self._examine_slow(finding, passed)
        elif finding.verdict is Verdict.CRASH and self._traces_to_corruption(finding, passed):
            self._reopen_others(finding)
        elif not self._depends_on_predecessors(finding):
            self._call_flaky(finding)

    def _examine_slow(self, finding: Finding, passed: Observation) -> None:
        with suppress(OutOfTimeError):
            if self._depends_on_predecessors(finding):
                return
        remark = f"{passed.subject.case.id} outran its timer once, and passed under a longer one"
        self._record_of[passed.subject].remarks.append(remark)
        self._revise(finding, passed)

    def _depends_on_predecessors(self, finding: Finding) -> bool:
        first, replayer = finding.shown, self._replayer
        needs = replayer.needs_of(first)
        # A kernel that fails at random can seem to need something, so both sides are tried again.
        with suppress(OutOfTimeError):
            if needs and (
                replayer.fails_after([], first) or not replayer.fails_after(needs, first)
            ):
                needs = None
        finding.attempts.append((AFTER_PREDECESSORS, first.verdict if needs else Verdict.PASS))
        finding.confirmed, finding.needs = bool(needs), needs or []
        return finding.confirmed

    def _traces_to_corruption(self, finding: Finding, passed: Observation) -> bool:
        """Whether the crash came of damage that this case, or an earlier one, does by itself."""
        crash, replayer = finding.shown, self._replayer
        if own := replayer.hammer(crash.subject):
            self._blame(own)
            return True
        if self._corrupters.isdisjoint(crash.predecessors):
            if not (guilty := replayer.corrupter_before(crash)):
                return False
            self._blame(guilty)
        self._record(passed)
        return True

    def _blame(self, crash: Observation) -> None:
        """This case returns, but leaves its process to die."""
        if crash.subject in self._corrupters:
            return
        summary = f"the call returns, but its process dies later ({crash.outcome.message})"
        crash = replace(crash, cause=_CORRUPTS_MEMORY, summary=summary)
        finding = Finding.of([crash])
        finding.attempts = [(REPEATEDLY, Verdict.CRASH)]
        finding.confirmed, finding.times = True, HAMMER_BLOWS
        self._record(crash)
        self._corrupters.add(crash.subject)
        self._closed.append(finding)

    def _revise(self, finding: Finding, alone: Observation) -> None:
        """What the case did alone is its verdict."""
        self._record(alone)
        self._reopen_others(finding)
        if alone.is_fault:
            revised = Finding.of([alone])
            revised.attempts, revised.confirmed = finding.attempts, True
            self._closed.append(revised)

    def _record(self, observation: Observation) -> None:
        self._record_of[observation.subject].seen[observation.subject] = observation

    def _reopen_others(self, finding: Finding) -> None:
        """The case that stood for this group no longer does."""
        self._closed.remove(finding)
        self._open += group_by_cause(finding.others)

    def _call_flaky(self, finding: Finding) -> None:
        """One flaky case says nothing of the rest of its group, which may fail every time."""
        others, finding.members = finding.others, [finding.shown]
        finding.verdict = Verdict.FLAKY
        steady: list[Observation] = []
        with RunnerSession(self._replayer.bench, self._replayer.stop) as session:
            for member in others:
                (finding.members if self._ever_passes(member, session) else steady).append(member)
        self._open += group_by_cause(steady)

    def _ever_passes(self, member: Observation, session: RunnerSession) -> bool:
        """A crash that passes next time may be another's doing, so it gets its own examination."""
        if member.verdict is not Verdict.FAIL or not self._replayer.has_time:
            return False
        return Verdict.PASS in [each.verdict for each in session.run([member.subject] * 3)]

    def _look_for_bystanders(self) -> None:
        """One confirmed crash can't vouch for the others: each may be a corrupt heap's victim."""
        for finding in [each for each in self._closed if each.verdict is Verdict.CRASH]:
            for member in finding.others if finding.confirmed and not finding.needs else ():
                if member.position and not self._replayer.fails_after([], member):
                    finding.members.remove(member)
                    self._open.append(Finding.of([member]))
                    self._examine_open()

    def _by_cell(self, findings: list[Finding]) -> dict[CellRecord, list[Finding]]:
        by_cell: dict[CellRecord, list[Finding]] = {record: [] for record in self._records}
        for finding in findings:
            record = self._record_of[finding.shown.subject]
            finding.members = [each for each in finding.members if _stands(each, record)]
            for member in finding.members:
                record.seen[member.subject] = replace(member, verdict=finding.verdict)
            if finding.members:
                _merge(finding, by_cell[record])
        return by_cell


def _stands(member: Observation, record: CellRecord) -> bool:
    """A case that was first seen to fail may since have been found to corrupt memory."""
    return record.seen[member.subject].cause == member.cause


def _merge(finding: Finding, known: list[Finding]) -> None:
    def kind(one: Finding) -> tuple[object, ...]:
        return one.verdict, one.members[0].cause, one.confirmed, bool(one.needs)

    if twin := next((other for other in known if kind(other) == kind(finding)), None):
        twin.members += finding.members
    else:
        known.append(finding)
