"""An optimizer's budget is measured against its update, and not against its parameter."""

import numpy as np
import pytest

from opfarm_ops.cases import MAX_ID_CHARS, case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import HALVES, round_to, widen
from opfarm_ops.judge import judge
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from tests.ops.sampling import EAGER, TORCH

CATALOG = load_catalog()
SINGLE = ("sgd", "momentum", "adam", "adamw", "adagrad", "adadelta", "rmsprop", "adamax", "lamb")
ADAM = (
    "adam:float32(param=normal[64],grads=[normal[64]],learning_rate=const(0.5)[1],"
    "moment1=normal[64],moment2=positive[64],beta1_pow=const(0.5)[1],beta2_pow=const(0.75)[1],"
    "beta1=0.5,beta2=0.75,epsilon=0.125)"
)


def passes(prepared, changed):
    """`changed` replaces some of the right outputs, by position."""
    outputs = dict(enumerate(prepared.outputs)) | changed
    return judge(prepared, list(map(round_to, outputs.values(), prepared.output_dtypes))).ok


@pytest.mark.parametrize("name", SINGLE)
def test_an_update_that_is_slightly_too_large_fails(name):
    op = CATALOG.ops[name]
    for target in (EAGER, TORCH):
        for cell in cells_of(op, target.runtime, ["eager"]):
            for case in cases_of(op, cell, target, Level.SMOKE):
                prepared = PreparedCase(case, target)
                before = widen(prepared.inputs.get("master_param", prepared.inputs["param"]))
                factor = {DType.FLOAT16: 1.02, DType.BFLOAT16: 1.1}.get(cell.dtype, 1.0001)
                assert passes(prepared, {})
                wrong = before + factor * (prepared.outputs[0] - before)
                assert not passes(prepared, {0: wrong}), case.id


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", SINGLE)
def test_at_a_usual_rate_a_master_weights_update_may_not_be_one_percent_off(name, dtype):
    cases = cases_of(CATALOG.ops[name], CellSpec(name, "", dtype, "eager", Check.FORWARD), EAGER)
    prepared = PreparedCase(next(case for case in cases if "const(0.001)" in case.id), EAGER)
    before, last = widen(prepared.inputs["master_param"]), len(prepared.outputs) - 1
    assert passes(prepared, {})
    assert not passes(prepared, {last: before + 1.01 * (prepared.outputs[last] - before)})


@pytest.mark.parametrize(
    ("divisor", "is_right"),
    [
        (lambda square: np.sqrt(square / 0.25) + 0.125, True),  # as Paddle's own kernels have it
        (lambda square: (np.sqrt(square) + 0.125) / np.sqrt(0.25), True),  # as its documents do
        (lambda square: np.sqrt(square / 0.25 + 0.125), False),
        (lambda square: np.sqrt(square / 0.25), False),
    ],
)
def test_adams_epsilon_has_two_accepted_places(divisor, is_right):
    prepared = PreparedCase(case_from_id(ADAM, CATALOG), EAGER)
    _, mean, square, *_ = prepared.outputs
    assert passes(prepared, {0: prepared.inputs["param"] - mean / divisor(square)}) is is_right


def test_tensors_of_unequal_shapes_have_no_answer():
    case = case_from_id(ADAM.replace("moment1=normal[64]", "moment1=normal[1]"), CATALOG)
    with pytest.raises(ValueError, match="all have their parameter's shape"):
        passes(PreparedCase(case, EAGER), {})


@pytest.mark.parametrize("target", [EAGER, TORCH], ids=lambda target: target.runtime)
@pytest.mark.parametrize("name", ["merged_momentum", "merged_adam", "fused_adam"])
def test_a_kernel_that_skips_a_lone_parameter_or_the_seventeenth_fails(name, target):
    op = CATALOG.ops[name]
    for cell in cells_of(op, target.runtime, ["eager"]):
        by_count = {len(case.arguments["param"]): case for case in cases_of(op, cell, target)}
        for count in (1, 17):
            prepared = PreparedCase(by_count[count], target)
            assert len(prepared.case.id) <= MAX_ID_CHARS
            assert passes(prepared, {})
            assert not passes(prepared, {count - 1: widen(prepared.inputs[f"param_{count - 1}"])})


def test_paddle_is_not_blamed_for_refusing_a_rate_that_is_no_tensor():
    text = "sgd:float32(param=normal[5],grads=[normal[5]],learning_rate={})"
    cases = [case_from_id(text.format(rate), CATALOG) for rate in ("0.1", "const(0.1)[1]")]
    assert [case.exists_on(EAGER) for case in cases] == [False, True]
