"""What must hold of every op, whichever family declares it."""

import ast

import pytest

from opfarm_ops.calls import expression_of
from opfarm_ops.cases import MAX_ID_CHARS, case_from_id, cases_of
from opfarm_ops.catalog import UnknownOpError, load_catalog
from opfarm_ops.dtypes import FLOATS, INEXACT, round_to
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import judge
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, Check, DType, Level
from tests.ops.sampling import EAGER, TORCH, main_cell, main_target

CATALOG = load_catalog()
every_op = pytest.mark.parametrize("op", CATALOG.ops.values(), ids=list(CATALOG.ops))

# Float in and float out, yet Paddle has no gradient: the output is constant, or a step function.
NOT_DIFFERENTIABLE = {
    "accuracy",
    "arange",
    "assign_value",
    "bincount",
    "box_coder",
    "c_identity",
    "clip_by_norm",
    "coalesce_tensor",
    "diag_embed",
    "elementwise_pow_raw",
    "floor_divide",
    "frexp",
    "full_batch_size_like",
    "full_like",
    "increment",
    "linspace",
    "maximum_raw",
    "memcpy",
    "memcpy_d2h",
    "memcpy_d2h_multi_io",
    "memcpy_h2d",
    "minimum_raw",
    "nextafter",
    "npu_identity",
    "ones_like",
    "prior_box",
    "remainder_raw",
    "unique",
    "unique_consecutive",
    "zeros_like",
}
# Fused kernels for inference, or for a backward pass.
NOT_DIFFERENTIABLE |= {
    "block_multihead_attention",
    "fused_bias_act",
    "fused_layer_norm",
    "fused_linear_activation",
    "fused_linear_param_grad_add",
    "masked_multihead_attention",
    "variable_length_memory_efficient_attention",
    "weight_dequantize",
    "weight_quantize",
}
# Special functions that Paddle lacks. torch has no gradient for the first set.
ONLY_IN_TORCH_AND_NOT_DIFFERENTIABLE = {
    *("airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "spherical_bessel_j0"),
    *(f"{form}modified_bessel_k{order}" for form in ("", "scaled_") for order in (0, 1)),
    *(f"{form}chebyshev_polynomial_{kind}" for form in ("", "shifted_") for kind in "tuvw"),
    *("hermite_polynomial_h", "hermite_polynomial_he"),
    *("laguerre_polynomial_l", "legendre_polynomial_p"),
}
ONLY_IN_TORCH = {
    *("entr", "erfc", "erfcx", "exp2", "log_ndtr", "logaddexp2", "ndtr", "ndtri"),
    *("xlog1py", "xlogy", "zeta", *ONLY_IN_TORCH_AND_NOT_DIFFERENTIABLE),
}
NOT_DIFFERENTIABLE |= ONLY_IN_TORCH_AND_NOT_DIFFERENTIABLE


def test_the_catalog_has_at_least_150_ops_and_all_but_those_listed_run_on_paddle():
    assert len(CATALOG.ops) >= 150
    assert {op.name for op in CATALOG.ops.values() if "paddle" not in op.runtimes} == ONLY_IN_TORCH


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("elementwise_add", "add"),
        (" Fill-Zeros like ", "zeros_like"),
        ("paddle.nn.functional.relu", "relu"),
        ("reshape2", "reshape"),
        ("fill_constant", "full"),
        ("Tensor.unfold", "tensor_unfold"),
        ("paddle.unfold", "tensor_unfold"),
        ("paddle.nn.functional.unfold", "unfold"),
        ("adam_", "adam"),
    ],
)
def test_an_op_is_found_as_people_type_it(typed, name):
    assert CATALOG.resolve(typed).name == name


def test_an_unknown_op_suggests_near_names():
    with pytest.raises(UnknownOpError, match="did you mean rsqrt"):
        CATALOG.resolve("rsqtr")


def test_cast_has_a_cell_for_every_pair_of_dtypes():
    cells = cells_of(CATALOG.ops["cast"], "onnxruntime", ["graph"])
    assert {(cell.dtype, cell.variant) for cell in cells} == {(a, b) for a in DType for b in DType}


@every_op
def test_levels_nest_and_ids_are_unique_and_rebuild_their_cases(op):
    target = main_target(op)
    smoke, standard, thorough = (cases_of(op, main_cell(op), target, level) for level in Level)
    ids = [{case.id for case in cases} for cases in (smoke, standard, thorough)]
    assert set() < ids[0] <= ids[1] <= ids[2]
    assert len(ids[2]) == len(thorough)
    assert max(map(len, ids[2])) <= MAX_ID_CHARS
    for case in standard[::7]:
        rebuilt = case_from_id(case.id, CATALOG)
        assert (rebuilt.id, rebuilt.case_class) == (case.id, case.case_class)
        assert expression_of(rebuilt, target) == expression_of(case, target)


@every_op
def test_each_runtime_that_an_op_names_has_a_smoke_case_in_python_syntax(op):
    for runtime in op.runtimes:
        target = Target(runtime, "eager" if runtime == "torch" else "graph")
        target = main_target(op) if runtime == "paddle" else target
        cells = sorted(cells_of(op, runtime, [target.mode]), key=lambda c: c.dtype != "float32")
        case = next((c for cell in cells for c in cases_of(op, cell, target, Level.SMOKE)), None)
        if not case and op.borrows_spelling(runtime, target.mode):
            continue  # Paddle 2, which writes the model, lacks the call
        assert ast.parse(expression_of(case, target), mode="eval")


def assert_the_rounded_reference_passes(case, target):
    trial = PreparedCase(case, target)
    verdict = judge(trial, [round_to(each.right, each.dtype) for each in expectations(trial)])
    assert verdict.ok, f"{case.id}: {verdict.summary}"


@pytest.mark.parametrize(
    "op", [op for op in CATALOG.ops.values() if op.legacy], ids=lambda op: op.name
)
def test_every_legacy_case_can_be_judged(op):
    target = Target("paddle", "legacy")
    for cell in cells_of(op, "paddle", ["legacy"]):
        if cell.dtype is DType.FLOAT32:
            for case in cases_of(op, cell, target):
                if case.has_answer(target):
                    assert_the_rounded_reference_passes(case, target)


@every_op
def test_in_every_dtype_the_rounded_reference_passes(op):
    target = TORCH if op.name in ONLY_IN_TORCH else EAGER
    for cell in cells_of(op, target.runtime, ["eager"]):
        if cell.variant in ("", DType.FLOAT16):
            for case in cases_of(op, cell, target, Level.SMOKE, classes=[CaseClass.ORDINARY])[:1]:
                assert_the_rounded_reference_passes(case, target)


def has_no_gradient(op):
    """An optimizer uses gradients, and has none."""
    return op.is_random or op.family == "optimizers" or op.name in NOT_DIFFERENTIABLE


@every_op
def test_a_differentiable_op_has_a_gradient_check(op):
    if op.differentiable:
        cell = main_cell(op, Check.GRADIENT)
        cases = [case for target in (main_target(op), TORCH) for case in cases_of(op, cell, target)]
        passed = {name for case in cases for name in case.arguments}
        assert {name for case in cases for name in case.wrt} == passed & set(op.gradient) != set()
    elif not has_no_gradient(op) and main_cell(op).dtype in FLOATS:
        target = main_target(op)
        trial = PreparedCase(cases_of(op, main_cell(op), target, Level.SMOKE)[0], target)
        takes_floats = any(x.dtype.kind == "f" for x in trial.inputs.values())
        gives_floats = any(dtype in INEXACT for dtype in trial.output_dtypes)
        assert not (takes_floats and gives_floats), "give it a gradient, or list it above"
