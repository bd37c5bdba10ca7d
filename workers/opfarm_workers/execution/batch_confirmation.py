"""Confirms many wrong answers in one fresh runner, for a device whose runners start slowly.

A case stands for itself in such a batch only if no op before it there also came before it when it
first failed. It has then failed after two histories with nothing in common, and needs neither.

This misses a need that either of two failing ops can meet, if one comes before the case in its
first run and the other in the batch.
"""

from collections.abc import Sequence
from contextlib import suppress

from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_groups import IN_A_BATCH, CaseGroup
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.replay import OutOfTimeError, Replayer

_REPEATS = 2


def confirm_in_batches(
    groups: Sequence[CaseGroup], smaller: dict[CaseGroup, CaseResult], replayer: Replayer
) -> None:
    """Confirm those that fail again, and show each by its `smaller` case if that fails too.

    The first batch is free of charge. The groups that stay unconfirmed need runners of their own.
    """
    waiting = sorted(groups, key=lambda group: group.representative.position, reverse=True)
    with suppress(OutOfTimeError):
        while waiting:
            batch = _unrelated(waiting)
            runs = [group.representative.run for group in batch]
            runs += [smaller[group].run for group in batch if group in smaller]
            found = replayer.replay_batch(runs, _REPEATS)
            answered = [group for group in batch if group.representative.run in found]
            _settle(answered, smaller, found)
            waiting = [group for group in waiting if group not in answered]
            replayer.check_time()


def _unrelated(groups: Sequence[CaseGroup]) -> list[CaseGroup]:
    batch, ops = [], set[str]()
    for group in groups:
        earlier_ops = {run.case.op.name for run in group.representative.predecessors}
        if ops.isdisjoint(earlier_ops - {group.op}):
            batch.append(group)
            ops.add(group.op)
    return batch


def _settle(
    groups: Sequence[CaseGroup],
    smaller: dict[CaseGroup, CaseResult],
    found: dict[CaseRun, list[CaseResult]],
) -> None:
    for group in groups:
        group.note(IN_A_BATCH, found[group.representative.run])
    # An op that is right at first and wrong later may have set up its own other failures.
    unsteady = {each.op for each in groups if not _always_fails(found[each.representative.run])}
    for group in groups:
        group.confirmed = group.op not in unsteady
        least = smaller.get(group)
        again = found.get(least.run, []) if least else []
        if group.confirmed and least and again and all(each.fails_like(least) for each in again):
            group.shrink_to(least)


def _always_fails(results: Sequence[CaseResult]) -> bool:
    return [each.verdict for each in results] == [Verdict.FAIL] * _REPEATS
