"""A group of failing cases as the message that a kernel author reads."""

import re
from collections.abc import Iterable

import numpy as np

from opfarm_models.messages.reports import Attempt, Failure, OriginalErrors, Preview
from opfarm_ops.bias import Bias
from opfarm_ops.dtypes import NUMPY, round_to
from opfarm_ops.expectations import Expected
from opfarm_runner.protocol import Status
from opfarm_workers.execution import case_memory
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.evidence import Evidence
from opfarm_workers.execution.literals import preview
from opfarm_workers.execution.regions import describe_region, map_errors
from opfarm_workers.execution.repro_scripts import script_for

MAX_SCRIPT_CHARS = 8_000_000
MAX_SHARD_SCRIPT_CHARS = 32_000_000
# Packing more would take minutes, for a script that is then too long.
_MOST_SCRIPTED_BYTES = 2**24
_MOST_PREVIEWS = 12
_MOST_DEPENDENCIES = 200
_COUNT_OF_WRONG = re.compile(r"; [\d,]+ of [\d,]+ wrong$")


def failure_of(group: CaseGroup, backend: Backend) -> Failure:
    representative = group.representative
    simplest = min(group.members, key=lambda each: each.run.simplicity)
    prerequisites = group.prerequisites[-_MOST_DEPENDENCIES:] or [representative.run] * (
        group.times > 1
    )
    failure = Failure(
        verdict=group.verdict,
        cause=simplest.cause,
        summary=simplest.summary if group.times > 1 else representative.summary,
        case_id=representative.run.case.id,
        case_class=simplest.run.case.case_class,
        case_ids=[member.run.case.id for member in group.members],
        has_non_finite=any(member.has_non_finite for member in group.members),
        confirmed=group.confirmed,
        attempts=[
            Attempt(device=backend.device_id, how=how, verdict=verdict)
            for how, verdict in group.attempts
        ],
        depends_on=[run.case.id for run in prerequisites],
        kernels=sorted(group.kernels, key=lambda each: (each.name, each.dtype)),
        kernel=_likeliest_kernel(group),
        blame=group.blame,
        severity=min((each.severity for each in group.members), key=lambda each: each.rank),
        stack=list(group.stack.frames) if group.stack else [],
        output=_output_of(group),
    )
    if representative.outcome.status is Status.OK and not representative.outcome.outputs:
        failure.summary += "; no script, as its outputs were not kept"
        return failure
    try:
        with case_memory.within(backend.limits.case_memory):
            evidence = Evidence.of(representative, backend.allowances)
    except Exception as error:  # a crash is still a crash where the op's reference raises
        failure.summary += f"; no script, as the reference raised {type(error).__name__}"
        return failure
    _illustrate(failure, evidence)
    if failure.error_map:
        failure.error_map.original = _original_errors(group, backend)
    if (nbytes := _bytes_to_script(group, evidence)) > _MOST_SCRIPTED_BYTES:
        failure.summary += f"; no script, as its inputs take {nbytes // 2**20:,} MiB"
    else:
        failure.script = script_for(group, failure.summary, evidence, backend)
    return failure


def _original_errors(group: CaseGroup, backend: Backend) -> OriginalErrors | None:
    """One wrong element does not show that it is always the tail, or one row."""
    original = group.unshrunk or group.representative
    if _output_size(original) <= 1:
        original = max(group.members, key=_output_size)
    if original.run is group.representative.run or _output_size(original) <= 1:
        return None
    try:
        with case_memory.within(backend.limits.case_memory):
            mismatch = original.mismatch(backend.allowances)
    except Exception:  # an op may come from a user's file, and its failure is still worth reporting
        return None
    if mismatch is None or isinstance(mismatch, Bias):
        return None
    region, tiles = describe_region(mismatch.wrong), dict(map_errors(mismatch.wrong))
    return OriginalErrors(**tiles, case_id=original.run.case.id, region=region)


def _output_size(result: CaseResult) -> int:
    """0 if its outputs were not kept."""
    return max((output.size for output in result.outcome.outputs), default=0)


def _bytes_to_script(group: CaseGroup, evidence: Evidence) -> int:
    arrays = (*evidence.call.inputs.values(), *evidence.call.upstream)
    earlier = (run.case for run in set(group.prerequisites) if run.is_named)
    own = sum(each.nbytes for each in arrays if each is not None)
    return own + sum(case.size * NUMPY[case.dtype].itemsize for case in earlier)


def _output_of(group: CaseGroup) -> str:
    outcome, stack = group.representative.outcome, group.stack
    note = f"no native stack: {stack.trouble}" if stack and stack.trouble else ""
    return "\n".join(filter(None, (outcome.message, outcome.output, note)))


def _likeliest_kernel(group: CaseGroup) -> str | None:
    """The only one, or else the op's own. The server corrects this from the whole job."""
    case, ran = group.representative.run.case, {each.name for each in group.kernels}
    own = (f"{name}_grad" if case.wrt else name for name in case.op.kernels)
    return min(ran) if len(ran) == 1 else next((name for name in own if name in ran), None)


def limit_scripts(failures: Iterable[Failure]) -> None:
    """Leave out the longest scripts, so that a shard's report fits in one request."""
    room = MAX_SHARD_SCRIPT_CHARS
    for failure in sorted(failures, key=lambda failure: len(failure.script)):
        if len(failure.script) > min(room, MAX_SCRIPT_CHARS):
            failure.summary += f"; no script, as it would take {len(failure.script):,} characters"
            failure.script = ""
        room -= len(failure.script)


def _illustrate(failure: Failure, evidence: Evidence) -> None:
    call, mismatch = evidence.call, evidence.mismatch
    failure.call = call.expression + (f", gradient for {', '.join(call.wrt)}" * bool(call.wrt))
    failure.call += "" if call.views else ", with views off"
    focus = int(np.argmax(mismatch.wrong)) if mismatch else 0
    upstream = [array for array in call.upstream if array is not None]
    inputs = dict(call.inputs)
    inputs |= {f"dy{at if len(upstream) > 1 else ''}": dy for at, dy in enumerate(upstream)}
    failure.inputs = [
        preview(name, array, focus if mismatch and array.shape == mismatch.wrong.shape else 0)
        for name, array in list(inputs.items())[:_MOST_PREVIEWS]
    ]
    if mismatch is None:
        names = dict(enumerate(expected.name for expected in evidence.expected))
        # A random op's reference is only one of its right answers.
        shown = () if evidence.score else evidence.expected[:_MOST_PREVIEWS]
        failure.expected = [_right(expected, 0) for expected in shown]
        failure.got = [
            preview(names.get(at, f"out_{at}"), output)
            for at, output in enumerate(evidence.outputs[:_MOST_PREVIEWS])
        ]
        return
    got = mismatch.got if mismatch.output is None else evidence.outputs[mismatch.output]
    failure.expected = [_right(mismatch.expected, focus)]
    failure.got = [preview(mismatch.expected.name, got, focus)]
    if isinstance(mismatch, Bias):  # It belongs to the whole output, and to no region.
        return
    failure.error_map = map_errors(mismatch.wrong)
    without_count = _COUNT_OF_WRONG.sub("", failure.summary)
    failure.summary = f"{without_count}; wrong: {describe_region(mismatch.wrong)}"


def _right(expected: Expected, focus: int) -> Preview:
    return preview(expected.name, np.asarray(round_to(expected.right, expected.dtype)), focus)
