"""What the elementwise ops accept and refuse, and what their cases reach."""

import numpy as np
import pytest

from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from tests.ops.sampling import EAGER, TORCH

CATALOG = load_catalog()
NPU = Target("paddle", "eager", device="npu")


def passes(case_id, got, target=TORCH):
    case = case_from_id(case_id, CATALOG)
    return judge(PreparedCase(case, target), [round_to([got], case.dtype)]).ok


def forward_cases(name, dtype, target=TORCH, level=Level.STANDARD):
    cell = CellSpec(name, "", dtype, target.mode, Check.FORWARD)
    return cases_of(CATALOG.ops[name], cell, target, level)


@pytest.mark.parametrize(
    ("case_id", "right", "wrong"),
    [
        ("floor_divide:bfloat16(x=const(8.25)[1],y=const(0.104)[1])", [79], [78, 80]),
        ("floor_divide:bfloat16(x=const(560)[1],y=const(3)[1])", [186], [187]),
        (
            "divide:bfloat16(x=const(560)[1],y=const(3)[1],rounding_mode='trunc')",
            [186, 187],
            [185, np.nan],
        ),
        ("polygamma:float32(x=const(-4)[1],n=1)", [np.inf], [8.07e13, -np.inf, np.nan]),
        ("polygamma:float32(x=const(-4)[1],n=2)", [np.inf, -np.inf, np.nan], [1e20, 0]),
        ("digamma:float32(x=const(-4)[1])", [np.inf, -np.inf, np.nan], [1e7]),
        ("round:float32(x=const(0.25)[1],decimals=1)", [0.2, 0.3], [0.25, np.nan]),
        ("copysign:float32(x=const(2)[1],y=const(nan)[1])", [2, -2], [0, np.nan]),
        ("add:float32(x=const(3)[1].int32,y=2.5)", [5.5], [5]),
        ("add:int16(x=const(200)[1].uint8,y=const(100)[1].int8)", [300], [44]),
    ],
)
def test_only_the_answers_that_are_open_pass(case_id, right, wrong):
    assert [got for got in (*right, *wrong) if passes(case_id, got)] == right


def test_a_missing_gradient_for_the_weight_of_lerp_fails_on_paddle():
    case_id = "lerp:float32(x=const(1)[1],y=const(3)[1],weight=const(0.5)[1]).grad(weight)"
    assert not any(passes(case_id, got, EAGER) for got in (0, np.nan))


def test_the_plain_logarithm_in_softplus_is_granted_to_paddles_cpu_and_to_no_half_type():
    far_left = "softplus:float32(x=const(-20)[1])"
    assert passes(far_left, 0, EAGER)
    assert not passes(far_left, 0, NPU)
    assert not passes("softplus:float16(x=const(-7)[1])", -0.001, EAGER)


@pytest.mark.parametrize("mode", ["trunc", "floor"])
def test_the_least_integer_is_divided_by_minus_one_in_each_rounding_mode(mode):
    case_id = f"divide:int32(x=const(-2147483648)[1],y=const(-1)[1],rounding_mode='{mode}')"
    assert f"{case_id}.undefined" in {case.id for case in forward_cases("divide", DType.INT32)}


@pytest.mark.parametrize(("level", "count"), [(Level.STANDARD, 2**10), (Level.THOROUGH, 2**16)])
def test_a_float32_sweep_leaves_no_gap_between_two_powers_of_two(level, count):
    cases = [
        case
        for case in forward_cases("exp", DType.FLOAT32, level=level)
        if case.tensors["x"].values.name.startswith("dense")
    ]
    assert max(case.size for case in cases) <= 2**21
    x = np.concatenate([case.inputs()["x"].ravel() for case in cases])
    for side in (x[x > 0], -x[x < 0]):
        sizes = np.sort(np.append(side, [2**-10, 2**7]))
        assert np.all(np.diff(sizes) <= 2 * sizes[:-1] / count)


@pytest.mark.parametrize(
    ("operands", "runtimes"),
    [
        ("x=normal[3],y=normal[3].float16", {"paddle", "torch"}),
        ("x=normal[3],y=normal[()].int64", {"paddle", "torch"}),
        ("x=normal[3].int32,y=2.5", {"paddle", "torch"}),
        ("x=normal[3].int64,y=normal[3]", {"torch"}),
    ],
)
def test_mixed_dtypes_run_only_where_they_are_promoted(operands, runtimes):
    case = case_from_id(f"add:float32({operands})", CATALOG)
    others = Target("onnxruntime", "graph"), Target("paddle", "legacy")
    assert {each.runtime for each in (EAGER, TORCH) if case.exists_on(each)} == runtimes
    assert not any(map(case.exists_on, others))
    assert case.needs_copies
