"""The many answers of a repeated or tiled call: their verdict, and their part in a script."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opfarm_models.messages.kernels import RACES
from opfarm_ops.vocabulary import DType, Verdict
from opfarm_runner.protocol import Call, Outcome
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.evidence import Evidence
from opfarm_workers.execution.literals import from_bfloat16, literal

WRONG_WHEN_LARGE = "wrong in part of a large tensor"
# A script has no time limit, and should not miss what the runner saw once.
SCRIPT_REPEATS_FACTOR = 5


def judge_answers(outcome: Outcome, judge: Callable[[Outcome], CaseResult]) -> CaseResult:
    """Answers may differ, as with another order of summation, if each of them is right."""
    others, outcome.differing = outcome.differing, ()
    answers = [outcome, *(replace(outcome, outputs=each.outputs, nth=each.nth) for each in others)]
    results = list(map(judge, answers))
    wrong = next((each for each in results if each.is_fault), None)
    if wrong and not all(each.is_fault for each in results):
        case, nth = wrong.run.case, wrong.outcome.nth + 1
        which = f"tile {nth:,} of {case.tiles:,}" if case.tiles else f"repeat {nth:,}"
        wrong.cause, wrong.former_cause = WRONG_WHEN_LARGE if case.tiles else RACES, ""
        wrong.summary = f"in {which}, {wrong.summary}"
    return wrong or next((each for each in results if each.verdict is not Verdict.PASS), results[0])


def tiling_lines(call: Call) -> list[str]:
    counts = {name: [call.tiles] + [1] * (call.inputs[name].ndim - 1) for name in call.tiled}
    return [f"{name} = np.tile({name}, {count})" for name, count in counts.items()]


def one_tile(call: Call, nth: int) -> list[str]:
    """A script's line that keeps, of its `outputs`, the tile that was judged."""
    line = f"outputs = [y.reshape({call.tiles}, -1, *y.shape[1:])[{nth}] for y in outputs]"
    return [line] if call.tiles else []


def race_check(cause: str, evidence: Evidence) -> str:
    """A race may strike any element, so each answer is compared in full with the first."""
    if cause != RACES:
        return ""
    call, mismatch = evidence.call, evidence.mismatch
    answer, tolerance = f"np.concatenate([y.ravel() for y in {call.as_source()}])", "0"
    if mismatch and mismatch.output is not None:
        answer, expected = f"{call.as_source()}[{mismatch.output}]", mismatch.expected
        if expected.dtype is DType.BFLOAT16:
            answer = from_bfloat16(answer)
        if expected.tolerance is not None:
            tolerance = literal(2 * np.asarray(expected.tolerance, np.float64))
    return (
        f"def answer():\n    return {answer}\n\n\n"
        f"first = answer()\ntolerance = {tolerance}  # two right answers are no further apart\n"
        f"for repeat in range({call.repeats * SCRIPT_REPEATS_FACTOR}):\n"
        "    close = np.isclose(answer(), first, rtol=0, atol=tolerance, equal_nan=True)\n"
        '    expect(close.all(), f"repeat {repeat} differs in {(~close).sum()} elements")'
    )
