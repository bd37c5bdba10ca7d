"""Feeds the judge wrong answers: for every op, dtype and output, the ordinary cases catch each."""

import numpy as np
import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import HALVES, INEXACT, round_to, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import judge
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, Level
from tests.ops.sampling import main_target

PADDLE = Target("paddle", "eager")
OTHER_TARGETS = (Target("torch", "eager"), Target("onnxruntime", "graph"))
MOST_ELEMENTS = 70_000


def slight(dtype):
    return 0.05 if dtype in HALVES else 0.01


def typical(right):
    return np.abs(right[np.isfinite(right)]).mean() if np.isfinite(right).any() else 0


def with_last(right, value):
    changed = right.copy()
    changed.flat[-1] = value
    return changed


def wrong_answers(right, dtype):
    yield "zeroed", np.zeros_like(right)
    if dtype not in INEXACT:
        yield "shifted", right ^ np.ones_like(right)
        yield "last wrong", with_last(right, right.flat[-1] ^ right.dtype.type(1))
        return
    yield "too large", right * (1 + slight(dtype))
    yield "too small", right * (1 - slight(dtype))
    yield "shifted", right + slight(dtype) * (typical(right) or 1)
    yield "NaN", with_last(right, np.nan)
    yield "last wrong", with_last(right, right.flat[-1] + (typical(right) or 1))


def trials(prepared):
    """What is wrong, and the outputs. An answer that comes out as the right one is not wrong."""
    wanted = expectations(prepared)
    outputs = [round_to(each.right, each.dtype) for each in wanted]
    for at, (expected, output) in enumerate(zip(wanted, outputs, strict=True)):
        name = expected.name.rstrip("_0123456789") if prepared.case.wrt else f"out_{at}"
        for fault, wrong in wrong_answers(widen(output), expected.dtype) if output.size else ():
            rounded = round_to(wrong, expected.dtype)
            if not np.array_equal(widen(rounded), widen(output), equal_nan=True):
                yield (name, fault), [*outputs[:at], rounded, *outputs[at + 1 :]]


def ordinary_cases(op, cell, target, level):
    cases = cases_of(op, cell, target, level, classes=[CaseClass.ORDINARY])
    return [case for case in cases if case.has_answer(target) and case.size <= MOST_ELEMENTS]


def missed_in(op, cell, target):
    """The standard cases are made only if the first ones leave an input or a fault unsettled."""
    caught, missed, wanted = set(), set(), set(op.gradient if cell.check == "gradient" else ())
    for level in (Level.SMOKE, Level.STANDARD):
        for case in ordinary_cases(op, cell, target, level):
            if caught and not (missed or wanted.intersection(case.wrt)):
                continue
            wanted -= set(case.wrt)
            prepared = PreparedCase(case, target)
            for fault, outputs in trials(prepared):
                if fault not in caught:
                    (missed if judge(prepared, outputs).ok else caught).add(fault)
            missed -= caught
        if caught and not (missed or wanted):
            break
    return missed


def targets_of(op):
    """Another runtime is judged differently only where it has conventions of its own."""
    own = op.conventions_on(PADDLE)
    yield main_target(op)
    for target in OTHER_TARGETS:
        if any(each not in own and not each.absent for each in op.conventions_on(target)):
            yield target


# A random op has many right answers, so test_random.py gives it wrong generators instead.
@pytest.mark.parametrize(
    "op", [op for op in load_catalog().ops.values() if not op.is_random], ids=lambda op: op.name
)
def test_every_kind_of_wrong_answer_fails(op):
    with np.errstate(all="ignore"):
        missed = [
            f"{target.runtime} {cell.dtype} {cell.variant} {output}: {fault}"
            for target in targets_of(op)
            for cell in cells_of(op, target.runtime, [target.mode])
            for output, fault in sorted(missed_in(op, cell, target))
        ]
    assert not missed, "; ".join(missed)
