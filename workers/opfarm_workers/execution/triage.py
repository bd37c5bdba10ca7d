"""Decides which failures are real, which depend on earlier cases, and which are flaky."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from opfarm_models.messages.formatting import counted
from opfarm_models.messages.kernels import CORRUPTS_MEMORY
from opfarm_ops.vocabulary import Verdict
from opfarm_runner.protocol import Outcome
from opfarm_workers.execution.batch_confirmation import confirm_in_batches
from opfarm_workers.execution.case_groups import (
    AFTER_PREDECESSORS,
    ALONE,
    ANOTHER_ALONE,
    REPEATEDLY,
    CaseGroup,
    group_by_cause,
    likeness,
)
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cell_results import CellRecord
from opfarm_workers.execution.replay import STRESS_REPEATS, OutOfTimeError, Replayer
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.execution.shrinking import smaller_failures

# With the first run, these make the three that blaming a chip calls for.
_MORE_RUNS = 2


def confirm(records: Sequence[CellRecord], replayer: Replayer) -> dict[CellRecord, list[CaseGroup]]:
    """Each cell's groups. The records' verdicts are revised to agree with them."""
    return _Triage(records, replayer).run()


class _Triage:
    def __init__(self, records: Sequence[CellRecord], replayer: Replayer) -> None:
        self._replayer = replayer
        self._records = records
        self._record_of = {run: record for record in records for run in record.runs}
        found = [group for record in records for group in group_by_cause(record.faults())]
        self._open = deque(sorted(found, key=lambda group: group.representative.run.simplicity))
        self._closed: list[CaseGroup] = []
        self._culprits: set[CaseRun] = set()
        self._lone_crashes = [
            member
            for group in found
            for member in group.members
            if member.verdict is Verdict.CRASH and not member.position
        ]

    def run(self) -> dict[CellRecord, list[CaseGroup]]:
        backend = self._replayer.backend
        if backend.limits.triage_budget and backend.restarts_cheaply:
            self._examine_one_by_one()
        elif backend.limits.triage_budget and self._open:
            failures = counted(len(self._open), "failure")
            backend.progress.delay = (
                f"confirming {failures} in new runners, which are slow to start"
            )
            self._examine_with_few_starts()
        return self._by_cell([*self._closed, *self._open])

    def _examine_one_by_one(self) -> None:
        self._examine_open()
        with suppress(OutOfTimeError):
            self._look_for_victims()

    def _examine_with_few_starts(self) -> None:
        """The wrong answers come after the crashes, so that their runner lives on."""
        wrong = [group for group in self._open if not group.representative.ended_runner]
        self._open = deque(group for group in self._open if group not in wrong)
        records = {group: self._record_of[group.representative.run] for group in wrong}
        smaller = smaller_failures(records, self._replayer)
        self._examine_one_by_one()
        confirm_in_batches(wrong, smaller, self._replayer)
        for group in wrong:
            (self._closed if group.confirmed else self._open).append(group)
        self._examine_open()

    def _examine_open(self) -> None:
        while self._open:
            group = self._open.popleft()
            self._closed.append(group)
            try:
                self._examine(group)
            except OutOfTimeError:
                if group.verdict is Verdict.FAIL and group.has_passed and not group.confirmed:
                    group.verdict = Verdict.FLAKY

    def _examine(self, group: CaseGroup) -> None:
        first = group.representative
        alone = self._alone(group)
        if not all(each.is_fault or each.verdict is Verdict.PASS for each in alone):
            return  # the host got in the way, so nothing was learnt
        if alone[0].is_fault and alone[0].verdict is not first.verdict:
            self._revise(group, alone[0])
        elif all(each.is_fault for each in alone):
            group.confirmed = True
            group.representative = next(
                (each for each in alone if each.fails_like(first)), alone[0]
            )
        elif alone[-1].verdict is Verdict.CRASH and not alone[0].is_fault:
            self._record_culprit(alone[-1])
            self._reopen_others(group)
        elif any(each.is_fault for each in alone):
            self._call_flaky(group)
        else:
            self._examine_order(group, alone[0])

    def _alone(self, group: CaseGroup) -> list[CaseResult]:
        run, replayer = group.representative.run, self._replayer
        limits = replayer.backend.limits
        if group.verdict is Verdict.CRASH and not replayer.backend.restarts_cheaply:
            return self._crash_alone(group)
        if group.verdict is Verdict.TIMEOUT:
            alone = [replayer.retry_timeout(run, limits.confirming_timeout)]
        else:
            alone = replayer.replay([run] * _MORE_RUNS)
        if alone[0].verdict is Verdict.TIMEOUT:
            alone.append(replayer.retry_timeout(run, limits.kernel_timeout))
        elif alone[0].verdict is Verdict.CRASH and replayer.has_time:
            alone += replayer.replay([run])
        group.note(ALONE, alone)
        return alone

    def _crash_alone(self, group: CaseGroup) -> list[CaseResult]:
        """Each crash costs a start, so those that the op had in fresh runners count as repeats."""
        first, replayer = group.representative, self._replayer
        others = [
            each
            for each in self._lone_crashes
            if each.run.case.op is first.run.case.op and each.run is not first.run
        ][:_MORE_RUNS]
        alone: list[CaseResult] = []
        if first.position or len(others) < _MORE_RUNS:
            alone = replayer.replay([first.run] * _MORE_RUNS)
        if alone and alone[0].verdict is Verdict.CRASH and not others and replayer.has_time:
            alone += replayer.replay([first.run])
        group.note(ALONE, alone)
        if not alone or alone[0].verdict is Verdict.CRASH:
            group.note(ANOTHER_ALONE, others[: _MORE_RUNS - len(alone)])
            self._lone_crashes += [first, *alone] if first.position else alone
        return alone or [first]

    def _examine_order(self, group: CaseGroup, passed: CaseResult) -> None:
        """The case passes alone."""
        if group.verdict is Verdict.TIMEOUT:
            self._examine_slow(group, passed)
        elif group.verdict is Verdict.CRASH and self._traces_to_corruption(group, passed):
            return
        elif not self._depends_on_predecessors(group):
            self._call_flaky(group)

    def _examine_slow(self, group: CaseGroup, passed: CaseResult) -> None:
        with suppress(OutOfTimeError):
            if self._depends_on_predecessors(group):
                return
        remark = f"{passed.run.case.id} outran its timer once, and passed under a longer one"
        self._record_of[passed.run].remarks.append(remark)
        self._revise(group, passed)

    def _depends_on_predecessors(self, group: CaseGroup) -> bool:
        first, replayer = group.representative, self._replayer
        prerequisites = replayer.prerequisites_of(first)
        # A kernel that fails at random can seem to need something, so both sides are tried again.
        with suppress(OutOfTimeError):
            if prerequisites and (
                replayer.fails_after([], first) or not replayer.fails_after(prerequisites, first)
            ):
                prerequisites = None
        group.attempts.append(
            (AFTER_PREDECESSORS, first.verdict if prerequisites else Verdict.PASS)
        )
        group.confirmed, group.prerequisites = bool(prerequisites), prerequisites or []
        if group.confirmed:
            with suppress(OutOfTimeError):
                self._look_for_same_need(group.prerequisites)
        return group.confirmed

    def _look_for_same_need(self, prerequisites: list[CaseRun]) -> None:
        """One case can spoil a kept runner for many ops, whose failures have passed in a batch."""
        groups = {
            group.representative.run: group
            for group in self._open
            if group.has_passed and set(prerequisites) <= set(group.representative.predecessors)
        }
        for result in self._replayer.replay([*prerequisites, *groups]) if groups else ():
            if (group := groups.get(result.run)) and result.fails_like(group.representative):
                group.note(AFTER_PREDECESSORS, [result])
                group.confirmed, group.prerequisites = True, prerequisites
                self._open.remove(group)
                self._closed.append(group)

    def _traces_to_corruption(self, group: CaseGroup, passed: CaseResult) -> bool:
        """Whether the crash came of damage that this case, or an earlier one, does by itself."""
        crash, replayer = group.representative, self._replayer
        if own := replayer.stress(crash.run):
            self._record_culprit(own)
            self._reopen_others(group)
            return True
        if self._culprits.isdisjoint(crash.predecessors):
            if not (culprit := replayer.culprit_before(crash)):
                return False
            if culprit.run not in self._record_of:
                self._name_earlier_culprit(group, culprit)
                return True
            self._record_culprit(culprit)
        self._record(passed)
        self._reopen_others(group)
        return True

    def _name_earlier_culprit(self, group: CaseGroup, culprit: CaseResult) -> None:
        """It ran in an earlier shard and is reported already, so this crash must speak for it."""
        crash = group.representative
        crash.summary = f"{culprit.run.case.id} had corrupted memory, and {crash.summary}"
        crash.outcome = _with_kernels_of(culprit.outcome, crash.outcome)
        self._open += group_by_cause(group.others)
        group.members, group.confirmed = [crash], True
        group.prerequisites = [culprit.run] * STRESS_REPEATS
        group.follows_corruption = True
        group.attempts.append((AFTER_PREDECESSORS, Verdict.CRASH))

    def _record_culprit(self, crash: CaseResult) -> None:
        """This case returns, but leaves its process to die."""
        if crash.run in self._culprits:
            return
        summary = f"the call returns, but its process dies later ({crash.outcome.message})"
        returned = self._record_of[crash.run].seen[crash.run].outcome
        outcome = _with_kernels_of(returned, crash.outcome)
        crash = replace(crash, outcome=outcome, cause=CORRUPTS_MEMORY, summary=summary, stack=None)
        group = CaseGroup.of([crash])
        group.attempts = [(REPEATEDLY, Verdict.CRASH)]
        group.confirmed, group.times = True, STRESS_REPEATS
        group.follows_corruption = True
        self._record(crash)
        self._culprits.add(crash.run)
        self._closed.append(group)

    def _revise(self, group: CaseGroup, alone: CaseResult) -> None:
        """What the case did alone is its verdict."""
        self._record(alone)
        self._reopen_others(group)
        if alone.is_fault:
            revised = CaseGroup.of([alone])
            revised.attempts, revised.confirmed = group.attempts, True
            self._closed.append(revised)

    def _record(self, result: CaseResult) -> None:
        self._record_of[result.run].seen[result.run] = result

    def _reopen_others(self, group: CaseGroup) -> None:
        """The case that stood for this group no longer does."""
        self._closed.remove(group)
        self._open += group_by_cause(group.others)

    def _call_flaky(self, group: CaseGroup) -> None:
        """One flaky case says nothing of the rest of its group, which may fail every time."""
        others, group.members = group.others, [group.representative]
        group.verdict = Verdict.FLAKY
        steady: list[CaseResult] = []
        with RunnerSession(self._replayer.backend, self._replayer.stop) as session:
            for member in others:
                (group.members if self._ever_passes(member, session) else steady).append(member)
        self._open += group_by_cause(steady)

    def _ever_passes(self, member: CaseResult, session: RunnerSession) -> bool:
        """A crash that passes next time may be another's doing, so it gets its own examination."""
        if member.verdict is not Verdict.FAIL or not self._replayer.has_time:
            return False
        return Verdict.PASS in [each.verdict for each in session.run([member.run] * 3)]

    def _look_for_victims(self) -> None:
        """One confirmed crash can't vouch for the others: each may be a corrupt heap's victim."""
        for group in [each for each in self._closed if each.verdict is Verdict.CRASH]:
            for member in group.others if group.confirmed and not group.prerequisites else ():
                if member.position and not self._replayer.fails_after([], member):
                    group.members.remove(member)
                    self._open.append(CaseGroup.of([member]))
                    self._examine_open()

    def _by_cell(self, groups: list[CaseGroup]) -> dict[CellRecord, list[CaseGroup]]:
        by_cell: dict[CellRecord, list[CaseGroup]] = {record: [] for record in self._records}
        for group in groups:
            record = self._record_of[group.members[0].run]
            group.members = [each for each in group.members if _still_belongs(each, record)]
            for member in group.members:
                record.seen[member.run] = replace(member, verdict=group.verdict)
            if group.members:
                _merge(group, by_cell[record])
        return by_cell


def _with_kernels_of(culprit: Outcome, crash: Outcome) -> Outcome:
    """Where the process dies says nothing of the kernel that did the damage."""
    return replace(
        crash, kernels=culprit.kernels, dtypes=culprit.dtypes, host_kernels=culprit.host_kernels
    )


def _still_belongs(member: CaseResult, record: CellRecord) -> bool:
    """A case that was first seen to fail may since have been found to corrupt memory."""
    return record.seen[member.run].cause == member.cause


def _merge(group: CaseGroup, known: list[CaseGroup]) -> None:
    def kind(one: CaseGroup) -> tuple[object, ...]:
        how = (one.verdict, one.confirmed, bool(one.prerequisites))
        return how, likeness(one.members[0]), one.kernels

    if same := next((other for other in known if kind(other) == kind(group)), None):
        same.members += group.members
    else:
        known.append(group)
