"""Reductions, sorting and decompositions: references that torch lacks, and what passes."""

import numpy as np
import pytest

from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from tests.ops.sampling import trial_of


@pytest.mark.parametrize(
    ("call", "in_numpy"),
    [
        ("median:float64(x=normal[3,4,6],axis=-1)", lambda x: np.median(x, -1)),
        ("median:float64(x=planted(normal,nan,1)[3,4],axis=1)", lambda x: np.median(x, 1)),
        (
            "nanmedian:float64(x=sprinkled(normal,nan)[3,4,6],axis=[2,0],keepdim=True)",
            lambda x: np.nanmedian(x, (0, 2), keepdims=True),
        ),
        (
            "nanquantile:float64(x=sprinkled(normal,nan)[3,4,6],q=[0.1,0.75],axis=[0,2])",
            lambda x: np.nanquantile(x, [0.1, 0.75], (0, 2)),
        ),
        ("mean:int64(x=normal[9,4],axis=1)", lambda x: np.trunc(x.mean(1))),
        ("unique:int64(x=integers(0,1)[19,3],axis=0)", lambda x: np.unique(x, axis=0)),
    ],
)
def test_the_reference_agrees_with_numpys_own_function(call, in_numpy):
    trial = trial_of(call)
    np.testing.assert_allclose(trial.outputs[0], in_numpy(trial.inputs["x"]), atol=1e-15)


@pytest.mark.parametrize(("accumulator", "passes"), [(np.float32, True), (np.float16, False)])
def test_a_long_float16_sum_needs_a_wider_accumulator(accumulator, passes):
    trial = trial_of("sum:float16(x=uniform(0.5,1)[5000,2],axis=0)")
    one_by_one = np.add.accumulate(trial.inputs["x"], dtype=accumulator)[-1]
    assert judge(trial, [one_by_one.astype(np.float16)]).ok is passes


def test_a_variance_passes_by_welfords_method_and_fails_as_a_difference_of_squares():
    trial = trial_of("var:float32(x=off_centre[67,5],axis=0,unbiased=False)")
    x = trial.inputs["x"]
    mean = squares = np.zeros(5, np.float32)
    for count, row in enumerate(x, 1):
        step = row - mean
        mean = mean + step / count
        squares = squares + step * (row - mean)
    assert judge(trial, [squares / len(x)]).ok
    assert not judge(trial, [(x * x).mean(0) - x.mean(0) ** 2]).ok


@pytest.mark.parametrize(
    ("values", "indices", "cause"),
    [
        ([5, 5], [1, 2], ""),
        ([5, 5], [3, 1], ""),
        ([5, 5], [1, 1], "no index repeats"),
        ([5, 5], [0, 1], "x[indices] == values"),
        ([5, 5], [1, 4], "0 <= index < length"),
        ([5, 4], [1, 0], "values == the first k"),
    ],
)
def test_topk_may_pick_any_of_the_ties_and_nothing_else(values, indices, cause):
    trial = trial_of("topk:float32(x=given(4,5,5,5)[4],k=2)")
    verdict = judge(trial, [np.array(values, np.float32), np.array(indices, np.int64)])
    assert verdict.cause.removesuffix(" does not hold") == cause


@pytest.mark.parametrize("stable", [False, True])
def test_only_a_stable_sort_must_keep_the_order_of_ties(stable):
    trial = trial_of(f"argsort:int32(x=given(2,1,2)[3],stable={stable})")
    assert judge(trial, [np.array([1, 2, 0], np.int64)]).ok is not stable


@pytest.mark.parametrize(("value", "index", "passes"), [(1, 0, True), (2, 3, True), (3, 4, False)])
def test_a_mode_is_any_of_the_commonest_values(value, index, passes):
    trial = trial_of("mode:int64(x=given(1,2,1,2,3)[5])")
    assert judge(trial, [np.array(value, np.int64), np.array(index, np.int64)]).ok is passes


def test_singular_vectors_may_change_sign_in_pairs_only():
    trial = trial_of("svd:float32(x=normal[5,3])")
    u, s, vh = (each.astype(np.float32) for each in trial.outputs)
    assert judge(trial, [-u, s, -vh]).ok
    assert not judge(trial, [-u, s, vh]).ok


def test_eigh_must_read_the_triangle_that_it_is_told_to():
    trial = trial_of("eigh:float32(x=normal[5,5],uplo='U')")
    assert judge(trial, list(np.linalg.eigh(trial.inputs["x"], "U"))).ok
    assert not judge(trial, list(np.linalg.eigh(trial.inputs["x"], "L"))).ok


@pytest.mark.parametrize(
    ("indices", "passes"), [([1, 2], True), ([2, 2], True), ([-99, 2], False), ([1, 0], False)]
)
def test_beside_a_nan_any_index_in_range_passes_and_other_slices_are_judged(indices, passes):
    trial = trial_of("argmax:float32(x=given(1,nan,3,4,5,6)[2,3],axis=1)")
    assert judge(trial, [np.array(indices, np.int64)]).ok is passes


@pytest.mark.parametrize(("largest", "passes"), [(np.nan, True), (3, True), (99, False)])
def test_a_maximum_that_skips_nan_is_still_an_element(largest, passes):
    case = case_from_id("max:float32(x=given(1,nan,3)[3])", load_catalog())
    trial = PreparedCase(case, Target("onnxruntime", "graph"))
    assert judge(trial, [np.array(largest, np.float32)]).ok is passes
