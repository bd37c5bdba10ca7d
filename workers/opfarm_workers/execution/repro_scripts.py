"""The stand-alone script of a failure. It needs only numpy and the framework."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from opfarm_models.messages.kernels import MISDECLARED
from opfarm_ops.accuracy import STRICT
from opfarm_ops.bias import Bias
from opfarm_ops.dtypes import FORMATS, round_to, widen
from opfarm_ops.expectations import Expected
from opfarm_ops.mismatches import Mismatch
from opfarm_ops.vocabulary import DType, Verdict
from opfarm_runner.protocol import Array, Call, Status
from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_results import CHANGED_INPUT
from opfarm_workers.execution.case_runs import CaseRun, call_of
from opfarm_workers.execution.evidence import Evidence
from opfarm_workers.execution.limits import timeout_for
from opfarm_workers.execution.literals import BFLOAT16_SOURCE, UNPACK_SOURCE, from_bfloat16, literal
from opfarm_workers.execution.long_calls import one_tile, race_check, tiling_lines
from opfarm_workers.execution.memory_faults import memory_check, memory_definitions
from opfarm_workers.execution.score_checks import score_check
from opfarm_workers.runners.output import describe_exit

RIGHT = "right"
UNCHECKED = "it returns now; this script does not check its values"

_MOST_CHECKED = 1024
_FLAKY_RUNS = 100
# The script's heap is not the runner's, so a corruption is given more chances to show.
_EXTRA_REPEATS = 10

_EXPECT_SOURCE = """\
def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"STILL WRONG: {complaint}")
"""
_NO_QUIET_END = """\
import ctypes
import os

libc = ctypes.CDLL(None)
libc.on_exit(libc.abort, None)  # The call ends the process, which must not look like success."""


def script_for(group: CaseGroup, summary: str, evidence: Evidence, backend: Backend) -> str:
    calls = [*(c for run in group.prerequisites for c in _calls(run, backend)), evidence.call]
    if not backend.describe().script_parts:  # A plug-in runtime need not have them.
        return ""
    sections = []
    for _, alike in groupby(calls, key=lambda call: call.mode):
        of_one_mode = list(alike)
        is_last_mode = of_one_mode[-1] is evidence.call
        last = _second_call(group, evidence, backend) if is_last_mode else []
        sections.append(backend.describe().script([*of_one_mode, *last]))
        if is_last_mode:  # They build on what that mode defines.
            sections += memory_definitions(group.representative.cause, backend.describe())
        sections += [_earlier(call) for call in of_one_mode if call is not evidence.call]
    sections += [_inputs(evidence.call), _test(group, evidence, backend), _ending(group)]
    body = "\n".join(sections)
    helpers = {"bfloat16(": BFLOAT16_SOURCE, "unpack(": UNPACK_SOURCE, "expect(": _EXPECT_SOURCE}
    sections[1:1] = [source for use, source in helpers.items() if use in body]
    heading = _heading(group, summary, evidence.call, backend)
    return heading + "\n\n\n".join(section.strip("\n") for section in sections if section) + "\n"


def _calls(run: CaseRun, backend: Backend) -> list[Call]:
    """What the runner does for a case."""
    call = call_of(run.prepare())
    is_made_twice = run.case.op.name in backend.view_ops and call.mode == "eager"
    return [call, call.without_views()] if is_made_twice else [call]


def _second_call(group: CaseGroup, evidence: Evidence, backend: Backend) -> list[Call]:
    """Memory may be corrupted by either run, wherever the process then dies."""
    if group.representative.verdict is not Verdict.CRASH or not evidence.call.views:
        return []
    return _calls(group.representative.run, backend)[1:]


def _heading(group: CaseGroup, summary: str, call: Call, backend: Backend) -> str:
    run = group.representative.run
    target, device = run.target, f"{backend.kind} ({backend.model})"
    lines = [
        run.case.id,
        f"{call.expression}, with the inputs at the end of this file",
        f"on {device}, {target.runtime} {target.version}, {target.mode} mode:",
        summary,
    ]
    if run.accuracy is not STRICT:
        lines.append(f"judged with the allowance {run.accuracy.name}")
    # A runner's words are in the summary. In a comment of one line they can't become code.
    comments = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    opening = '"""Exits non-zero while this bug is there, and 0 once it is fixed."""\n\n'
    return opening + "".join(f"# {comment}\n" for comment in comments) + "\n"


def _inputs(call: Call) -> str:
    lines = [f"{name} = {literal(array)}" for name, array in call.inputs.items()]
    lines += tiling_lines(call)
    if call.wrt:
        gradients = ("None" if array is None else literal(array) for array in call.upstream)
        lines.append(f"upstream = [{', '.join(gradients)}]")
    return "\n".join(lines)


def _earlier(call: Call) -> str:
    lines = [
        "# The bug shows only after this call, whose own result does not matter.",
        _inputs(call),
        _attempt(call.as_source()),
    ]
    return "\n".join(filter(None, lines))


def _attempt(source: str, fatal: str = "") -> str:
    """A call that may raise anything but the exception `fatal`."""
    raising = f"except {fatal}:\n    raise\n" if fatal else ""
    return f"try:\n    {source}\n{raising}except Exception as error:\n    print(error)"


def _test(group: CaseGroup, evidence: Evidence, backend: Backend) -> str:
    if test := race_check(group.representative.cause, evidence):
        return test
    test = memory_check(group.representative.cause, evidence.call)
    test = test or "\n".join(_checks(group, evidence))
    for call in _second_call(group, evidence, backend):
        test += f"\n{_attempt(call.as_source())}"
    if group.representative.verdict is Verdict.TIMEOUT:  # Each repeat has a timer of its own.
        seconds = timeout_for(evidence.call, backend.kind, backend.limits.confirming_timeout)
        test = f"faulthandler.dump_traceback_later({seconds:g}, exit=True)\n{test}"
    if evidence.call.repeats:
        test = _repeated(test, evidence.call.repeats, "it may go wrong only now and then")
    elif group.verdict is Verdict.FLAKY:
        test = _repeated(test, _FLAKY_RUNS, "it goes wrong only now and then")
    elif group.times > 1:
        test = _repeated(test, group.times * _EXTRA_REPEATS, "the damage takes time to show")
    if group.representative.verdict is Verdict.TIMEOUT:
        return f"import faulthandler\n\n{test}\nfaulthandler.cancel_dump_traceback_later()"
    if _ends_quietly(group):
        return f"{_NO_QUIET_END}\n{test}"
    if group.representative.verdict is Verdict.CRASH:
        return f"import faulthandler\n\nfaulthandler.enable()\n{test}"
    return test


def _ending(group: CaseGroup) -> str:
    """A call that gave no answer left no wrong elements to check."""
    result = group.representative
    said = RIGHT if result.outcome.status is Status.OK or not result.has_answer else UNCHECKED
    if _ends_quietly(group):
        return f'print("{said}", flush=True)\nos._exit(0)'
    return f'print("{said}")'


def _ends_quietly(group: CaseGroup) -> bool:
    """LAPACK, for one, ends the process with status 0 when it meets a bad argument."""
    result = group.representative
    return result.verdict is Verdict.CRASH and describe_exit(0) in result.outcome.message


def _repeated(test: str, times: int, why: str) -> str:
    return f"for _ in range({times}):  # {why}\n{textwrap.indent(test, '    ')}"


def _checks(group: CaseGroup, evidence: Evidence) -> Iterator[str]:
    source, run = evidence.call.as_source(), group.representative.run
    allows_anything = run.case.allows_anything(run.target)
    if run.case.must_raise and not allows_anything:
        yield _attempt(source)
        yield 'else:\n    expect(False, "an invalid call did not raise")'
        return
    changed = (
        group.representative.outcome.changed if group.representative.cause == CHANGED_INPUT else ()
    )
    changed = [name for name in evidence.call.inputs if name in changed]
    yield from (f"{name}_before = {name}.tobytes()" for name in changed)
    is_misdeclared = group.representative.cause == MISDECLARED
    if is_misdeclared:
        yield 'warnings.filterwarnings("error", "the program declares")'
    if allows_anything:
        yield _attempt(source, fatal="UserWarning" if is_misdeclared else "")
    else:
        yield f"outputs = {source}"
    yield from one_tile(evidence.call, group.representative.outcome.nth)
    for name in changed:
        yield f'expect({name}.tobytes() == {name}_before, f"{name} was changed to {{{name}}}")'
    if not allows_anything:
        yield from _form_checks(evidence.expected)
    if evidence.score:
        yield score_check(evidence.score, run.prepare())
    elif evidence.mismatch and evidence.mismatch.output is None:
        yield from _unchanged_checks(evidence.outputs)
    elif evidence.mismatch:
        yield from _value_checks(evidence.mismatch)


def _form_checks(expected: Sequence[Expected]) -> Iterator[str]:
    stored = {DType.BFLOAT16: "uint16"}
    forms = [(stored.get(each.dtype, each.dtype.value), each.right.shape) for each in expected]
    yield "forms = [(output.dtype.name, output.shape) for output in outputs]"
    yield f"right_forms = {forms}"
    yield 'expect(forms == right_forms, f"got {forms}, not {right_forms}")'


def _unchanged_checks(outputs: Sequence[Array]) -> Iterator[str]:
    yield "# This op has many right answers, so the test is for the wrong one that it gave."
    yield f"known_wrong = [{', '.join(map(literal, outputs))}]"
    yield "same = [np.array_equal(*pair, equal_nan=True) for pair in zip(outputs, known_wrong)]"
    yield 'expect(not all(same), f"got {outputs}")'


def _value_checks(mismatch: Mismatch) -> Iterator[str]:
    """Only the elements that were wrong: the others may have passed by a hardware allowance."""
    expected, wrong = mismatch.expected, np.flatnonzero(mismatch.wrong)
    positions = wrong[np.linspace(0, len(wrong) - 1, min(len(wrong), _MOST_CHECKED), dtype=int)]
    answers = [_answer(right, expected, positions) for right in (expected.right, *expected.others)]
    got = f"outputs[{mismatch.output}].ravel()"
    if expected.dtype is DType.BFLOAT16:
        got = from_bfloat16(got)
    if answers[0].dtype.kind in "fc":
        got += f'.astype("{answers[0].dtype}")'
    yield f"\ngot = {got}  # {expected.name}"
    if len(positions) < mismatch.wrong.size:
        yield f"got = got[{literal(positions)}]  # where it was wrong"
    names = ["right", *(f"also_right_{at}" for at in range(1, len(answers)))]
    yield from (f"{name} = {literal(answer)}" for name, answer in zip(names, answers, strict=True))
    if expected.tolerance is not None:
        yield f"tolerance = {literal(_tolerance(expected, positions))}"
    close = f"close = {' | '.join(_comparison(expected, answers[0]).format(n) for n in names)}"
    yield close
    if isinstance(mismatch, Bias):
        yield from _bias_checks(mismatch)
    if spare := mismatch.spare * len(positions) // len(wrong):
        capped = _tolerance(replace(expected, tolerance=mismatch.cap), positions)
        yield f"if (~close).sum() <= {spare}:  # the job's accuracy lets a few be further off"
        yield f"    tolerance = {literal(capped)}\n    {close}"
    yield 'expect(close.all(), f"got {got[~close].tolist()[:8]}, not {right[~close].tolist()[:8]}")'


def _bias_checks(bias: Bias) -> Iterator[str]:
    yield "# Each element may be close, but the errors must not all fall one way."
    yield f"bias = np.average(got / right - 1, weights={literal(bias.weights)})"
    yield f'expect(abs(bias) <= {bias.limit!r}, f"off by {{bias:+.2%}} on average")'


def _answer(right: Array, expected: Expected, positions: Array) -> Array:
    """Past the dtype's range, infinity is right."""
    right = np.broadcast_to(right, expected.right.shape).ravel()[positions]
    if right.dtype.kind != "f":
        return right
    rounded = widen(round_to(right, expected.dtype))
    return np.where(np.isinf(rounded), rounded, right)


def _tolerance(expected: Expected, positions: Array) -> Array:
    """A fixed kernel may flush a subnormal result to zero."""
    size = np.abs(expected.right.ravel()[positions])
    tolerance = np.broadcast_to(np.asarray(expected.tolerance), expected.right.shape)
    flushed = np.where(size < FORMATS[expected.dtype].tiny, size, 0)
    return np.where(np.isfinite(size), np.maximum(tolerance.ravel()[positions], flushed), 0)


def _comparison(expected: Expected, right: Array) -> str:
    """Source for which elements of `got` match the array that is named in place of `{0}`."""
    if expected.tolerance is None and expected.signed_zeros and right.dtype.kind in "fc":
        return "(got.astype(str) == {0}.astype(str))"  # as text, -0.0 is not 0.0, and nan is nan
    if right.dtype.kind not in "fc":
        return "(got == {0})"
    if right.dtype.kind == "c" and expected.tolerance is not None and not np.isfinite(right).all():
        return "np.where(np.isfinite({0}), np.isclose(got, {0}, 0, tolerance), ~np.isfinite(got))"
    tolerance = "0" if expected.tolerance is None else "tolerance"
    return f"np.isclose(got, {{0}}, rtol=0, atol={tolerance}, equal_nan=True)"
