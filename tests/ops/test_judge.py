import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_ops.allowances import allowances_for
from opfarm_ops.budgets import EXACT, SUMS, Budget
from opfarm_ops.cases import Case, case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.declaration import Claim, Convention, Op
from opfarm_ops.domains import const, literal, normal, positive
from opfarm_ops.dtypes import FLOATS, FORMATS, HALVES, NUMPY, round_to, ulp, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType

EAGER = Target("paddle", "eager", "3.3.1")
F16, F32 = DType.FLOAT16, DType.FLOAT32
F32_MAX = FORMATS[F32].max
SATURATING = allowances_for("Ascend910A")
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)

COPY = Op("copy", lambda x: x, list, budget=EXACT)
CLOSE = Op("close", lambda x: x, list)
SUM = Op("total", lambda x: x.sum(), list, budget=SUMS)
MATMUL = Op("product", lambda x, y: x @ y, list, budget=SUMS)


def trial_of(op, dtype=F32, target=EAGER, seed=0, **arguments):
    return PreparedCase(Case(op, dtype, None, arguments, seed=seed), target)


def trial_named(case_id):
    return PreparedCase(case_from_id(case_id, load_catalog()), EAGER)


def right_outputs(trial):
    return [round_to(each.right, each.dtype).copy() for each in expectations(trial)]


@pytest.mark.parametrize(
    ("right", "got", "cause"),
    [
        (1.0, 1.0, ""),
        (np.nan, np.nan, ""),
        (np.inf, np.inf, ""),
        (1.0, 1 + 4 * 2**-23, ""),
        (1.0, 1 + 5 * 2**-23, "imprecise values"),
        (1e-30, 0.0, "wrong values"),
        (1.0, np.nan, "NaN where a number is right"),
        (np.nan, 0.0, "a number where NaN is right"),
        (np.nan, np.inf, "a number where NaN is right"),
        (3e38, np.inf, "infinity where a finite value is right"),
        (np.inf, 3.4028234e38, "a finite value where infinity is right"),
        (np.inf, -np.inf, "wrong values"),
    ],
)
def test_each_kind_of_miss_has_its_own_cause(right, got, cause):
    assert judge(trial_of(CLOSE, x=literal([right])), [np.float32([got])]).cause == cause


def test_a_copy_must_keep_the_sign_of_zero():
    trial = trial_of(COPY, x=literal([-0.0]))
    assert judge(trial, [np.float32([0.0])]).cause == "wrong sign of zero"


def test_integers_past_float64_are_compared_exactly():
    trial = trial_of(CLOSE, DType.INT64, x=literal([2**53 + 1]))
    assert judge(trial, [np.array([2**53 + 1])]).ok
    assert "9007199254740992, not 9007199254740993" in judge(trial, [np.array([2**53])]).summary


def test_shape_dtype_and_count_must_match():
    trial = trial_of(COPY, x=const(1.0)[()])
    assert judge(trial, [np.ones(1, np.float32)]).cause == "wrong shape"
    assert judge(trial, [np.ones(())]).cause == "wrong dtype"
    assert judge(trial, []).cause == "wrong number of outputs"


def test_a_result_too_large_for_the_dtype_must_be_infinite():
    trial = trial_named("exp:float16(x=const(12.0)[1])")
    assert judge(trial, [np.float16([np.inf])]).ok
    assert not judge(trial, [np.float16([65504])]).ok


def test_an_invalid_call_that_returns_fails():
    trial = trial_named("reshape:float32(x=normal[6],shape=[-1,-1]).raises")
    assert judge(trial, [np.zeros(6)]).cause == "accepts an invalid call"


@seeded
@given(st.sampled_from(FLOATS), st.integers(1, 300), st.integers(0, 10**6), st.data())
def test_one_wrong_element_is_found_wherever_it_sits(dtype, length, seed, data):
    trial = trial_named(f"sqrt:{dtype}(x=positive[{length}]).seed({seed})")
    [got] = right_outputs(trial)
    assert judge(trial, [got]).worst_error <= 0.5
    at = data.draw(st.integers(0, length - 1))
    got[at] = widen(got)[at] + 10 * ulp(widen(got), dtype)[at]
    assert np.flatnonzero(judge(trial, [got]).mismatch.wrong).tolist() == [at]


@seeded
@given(
    st.sampled_from([normal, positive, const(0.1), normal(1000, 0.01)]),
    st.integers(1, 100_000),
    st.sampled_from(["given", "sorted", "reversed", "pairwise"]),
    st.sampled_from([F32, DType.BFLOAT16]),
)
def test_summing_in_float32_passes_in_any_order(values, length, order, dtype):
    trial = trial_of(SUM, dtype, x=values[length])
    x = trial.inputs["x"].astype(np.float32)
    x = {"sorted": np.sort(x), "reversed": np.sort(x)[::-1]}.get(order, x)
    total = x.sum() if order == "pairwise" else np.cumsum(x)[-1]
    assert judge(trial, [round_to(total, dtype)]).ok


@pytest.mark.parametrize("dtype", HALVES)
def test_summing_in_half_precision_fails(dtype):
    trial = trial_of(SUM, dtype, x=positive[5000])
    total = NUMPY[dtype].type(0)
    for number in trial.inputs["x"]:
        total += number
    assert not judge(trial, [np.asarray(total)]).ok


def test_a_float32_product_that_rounds_its_inputs_as_tf32_does_fails():
    trial = trial_of(MATMUL, x=normal[8, 4096], y=normal[4096, 8])
    x, y = trial.inputs.values()
    assert judge(trial, [x @ y]).ok
    x, y = (each.astype(np.float16).astype(np.float32) for each in (x, y))
    assert not judge(trial, [x @ y]).ok


def test_a_pass_that_needed_an_allowance_names_it():
    trial = trial_named("rsqrt:float32(x=given(1e-39,4.0)[2])")
    flushed = [np.float32([np.inf, 0.5])]
    assert judge(trial, flushed).allowances == ("flush-subnormals",)
    assert judge(trial, right_outputs(trial)).allowances == ()
    assert not judge(trial, flushed, allowances=()).ok
    assert not judge(trial, [np.float32([np.inf, 0.25])]).ok


@pytest.mark.parametrize(
    ("model", "saturates"),
    [
        ("Ascend910A", True),
        ("Ascend910ProB", True),
        ("Ascend910B", True),
        ("Ascend310P3", True),
        ("Ascend910B3", False),
        ("Ascend910_9391", False),
        ("NVIDIA H200", False),
    ],
)
def test_only_the_first_ascend_chips_may_saturate(model, saturates):
    for case_id, got in (
        ("exp:float16(x=const(12.0)[1])", 65504),
        ("sqrt:float16(x=const(-1)[1])", 0),
    ):
        verdict = judge(trial_named(case_id), [np.float16([got])], allowances_for(model))
        assert verdict.ok == saturates
        assert verdict.allowances == ("saturate-inf-nan",) * saturates


def outputs_of(values, indices):
    return [np.float32(values), np.int64(indices)]


@pytest.mark.parametrize(
    ("x", "got", "allowance"),
    [
        ("1.0,inf,2.0", outputs_of([F32_MAX, 2], [1, 2]), "saturate-inf-nan"),
        ("1.0,nan,2.0", outputs_of([2, 1], [2, 0]), "saturate-inf-nan"),
        ("1.0,nan,2.0", outputs_of([0, 2], [1, 2]), "saturate-inf-nan"),
        ("1e-40,2e-40,5.0", outputs_of([5, 0], [2, 0]), "flush-subnormals"),
        ("1e-40,2e-40,5.0", outputs_of([5, 1e-40], [2, 0]), "flush-subnormals"),
    ],
)
def test_claims_may_hold_of_the_numbers_as_the_chip_reads_them(x, got, allowance):
    trial = trial_named(f"topk:float32(x=given({x})[3],k=2)")
    verdict = judge(trial, got, SATURATING)
    assert (verdict.cause, verdict.allowances) == ("", (allowance,))
    assert judge(trial, got, allowances=()).cause.endswith("does not hold")
    assert judge(trial, right_outputs(trial), SATURATING).allowances == ()


@pytest.mark.parametrize(
    ("x", "got"),
    [
        ("1.0,inf,2.0", outputs_of([F32_MAX, 1], [1, 0])),
        ("1.0,inf,2.0", outputs_of([F32_MAX, 2], [0, 2])),
        ("1.0,nan,2.0", outputs_of([0, 1], [1, 0])),
        ("1.0,0.0,-2.0", outputs_of([1, np.nan], [0, 1])),
    ],
)
def test_an_allowance_does_not_excuse_a_wrong_pick(x, got):
    assert not judge(trial_named(f"topk:float32(x=given({x})[3],k=2)"), got, SATURATING).ok


@pytest.mark.parametrize("op", ["unique", "unique_consecutive"])
def test_a_shape_may_follow_from_flushed_inputs(op):
    trial = trial_named(f"{op}:float32(x=given(0.0,1e-40,3.0)[3])")
    assert judge(trial, [np.float32([0, 3])]).allowances == ("flush-subnormals",)
    assert judge(trial, [np.float32([0, 3])], allowances=()).cause == "wrong shape"
    assert not judge(trial, [np.float32([0, 4])]).ok


def test_a_convention_holds_only_on_its_runtime_and_releases():
    doubles = Convention("it doubled", on="paddle<3.1", reference=lambda x: 2 * x)
    op = Op("old", lambda x: x, list, conventions=[doubles])
    targets = [Target("paddle", "eager", v) for v in ("2.6.2", "3.1.0", "0.0.0", "3.10.0rc1")]
    trials = [
        trial_of(op, target=t, x=const(1)[1]) for t in [*targets, Target("torch", "eager", "2")]
    ]
    assert [judge(t, [np.float32([2])]).ok for t in trials] == [True, False, False, False, False]


def test_second_answers_and_unspecified_elements_apply_element_by_element():
    either = Convention("either", also=lambda x: -x, unspecified=lambda x: x == 3)
    trial = trial_of(Op("loose", lambda x: x, list, conventions=[either]), x=literal([1, 2, 3]))
    assert judge(trial, [np.float32([1, -2, np.nan])]).ok
    assert not judge(trial, [np.float32([1, 0, 3])]).ok


def test_outputs_with_no_single_answer_are_judged_by_claims():
    op = Op(
        "peak",
        lambda x: np.argmax(x),
        list,
        verify=lambda x, got: [Claim("x[out] == max(x)", x[got], x.max())],
    )
    trial = trial_of(op, x=literal([5, 1, 5]))
    assert judge(trial, [np.array(2)]).ok
    assert judge(trial, [np.array(1)]).cause == "x[out] == max(x) does not hold"
    assert not judge(trial, [np.array(7)]).ok


@pytest.mark.parametrize(
    ("slope", "ok"), [(0, True), (0.5, True), (1, True), (1.5, False), (np.nan, False)]
)
def test_the_gradient_at_a_kink_may_be_anything_between_the_slopes(slope, ok):
    trial = trial_named("relu:float32(x=const(0.0)[1]).grad(x)")
    assert judge(trial, [trial.upstream[0] * np.float32(slope)]).ok == ok


def test_the_gradient_of_a_broadcast_input_sums_every_upstream_element():
    trial = trial_named("add:float32(x=normal[500,3],y=normal[3]).grad(y)")
    [dy] = trial.upstream
    assert judge(trial, [dy.sum(0)]).ok
    assert not judge(trial, [dy[:-1].sum(0)]).ok


def test_a_budget_above_the_default_needs_a_reason():
    with pytest.raises(ValueError, match="needs a reason"):
        Budget(ulps=5)


@seeded
@given(st.sampled_from(HALVES), st.integers(0, 0x7BFE), st.sampled_from([-1, 1]))
def test_rounding_a_float64_beside_a_tie_goes_to_the_nearer_half(dtype, bits, side):
    low, high = widen(np.array([bits, bits + 1], np.uint16).view(NUMPY[dtype]))
    beside = np.nextafter((low + high) / 2, side * np.inf)
    assert widen(round_to(beside, dtype)) == (high if side > 0 else low)
    assert ulp(np.array(low), dtype) == high - low >= FORMATS[dtype].smallest
