"""Gives each group of crashes or hangs one native stack."""

from collections.abc import Iterable
from contextlib import suppress

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import ENDS_PROCESS
from opfarm_workers.execution.errors import DeviceFaultError, HostFaultError
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.runners import Stack


def add_stacks(groups: Iterable[CaseGroup], replayer: Replayer) -> None:
    """It changes no verdict, and ignores the budget: the server groups crashes by their stacks."""
    for group in groups:
        if group.representative.verdict in ENDS_PROCESS and not group.follows_corruption:
            group.stack = _known_stack(group) or _stack_of_replay(group, replayer)


def _known_stack(group: CaseGroup) -> Stack | None:
    simplest_first = sorted(group.members, key=lambda each: each.run.simplicity)
    stacks = [each.stack for each in (group.representative, *simplest_first) if each.stack]
    return max(stacks, key=lambda stack: bool(stack.frames), default=None)


def _stack_of_replay(group: CaseGroup, replayer: Replayer) -> Stack:
    if group.representative.verdict is Verdict.CRASH:
        with suppress(DeviceFaultError, HostFaultError):
            last = replayer.replay_for_stack([*group.prerequisites, group.representative.run])
            if last.stack and last.run is group.representative.run:
                return last.stack
    return Stack(trouble="the failure did not repeat when it was run for its stack")
