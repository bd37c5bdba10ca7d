"""The layers' references where torch has no such call, and what their budgets let through."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from opfarm_ops.calls import expression_of
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType
from tests.ops.sampling import EAGER, TORCH, trial_of

LOSSES_WITH_LABEL_GRADIENTS = (
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
)


def tensors_of(trial):
    return {name: torch.tensor(array) for name, array in trial.inputs.items()}


def agrees(trial, output):
    return judge(trial, [np.asarray(output)]).ok


def test_uneven_padding_crops_a_transposed_convolution():
    trial = trial_of(
        "conv2d_transpose:float64(x=normal[2,3,4,5],weight=normal[3,2,3,3],stride=2,padding=[0,1,2,1])"
    )
    x, weight = tensors_of(trial).values()
    assert agrees(trial, functional.conv_transpose2d(x, weight, stride=2)[:, :, :-1, 2:-1])


def test_unfold_reads_four_paddings_as_top_left_bottom_right():
    trial = trial_of("unfold:float64(x=normal[1,2,3,4],kernel_sizes=2,paddings=[0,1,2,3])")
    padded = functional.pad(tensors_of(trial)["x"], [1, 3, 0, 2])
    assert agrees(trial, functional.unfold(padded, 2))


@pytest.mark.parametrize(("exclusive", "right"), [(True, [2, 3]), (False, [2, 1.5])])
def test_padding_on_one_side_counts_unless_it_is_exclusive(exclusive, right):
    settings = f"kernel_size=2,stride=1,padding=[0,1],exclusive={exclusive}"
    trial = trial_of(f"avg_pool1d:float64(x=given(1,3)[1,1,2],{settings})")
    assert trial.answer.ravel().tolist() == right


def test_align_mode_one_steps_from_the_first_pixel():
    trial = trial_of("interpolate:float64(x=given(0,4)[1,1,2],size=[4],mode='linear',align_mode=1)")
    assert trial.answer.ravel().tolist() == [0, 2, 4, 4]


def test_log_loss_without_epsilon_is_binary_cross_entropy():
    trial = trial_of("log_loss:float64(input=uniform(0,1)[9,1],label=uniform(0,1)[9,1],epsilon=0)")
    input, label = tensors_of(trial).values()
    assert agrees(trial, functional.binary_cross_entropy(input, label, reduction="none"))


def test_smoothed_labels_give_torchs_smoothed_loss():
    trial = trial_of("label_smooth:float64(label=shares(-1)[4,5],epsilon=0.25)")
    logits = torch.arange(20.0, dtype=torch.float64).reshape(4, 5).sin()
    right = functional.cross_entropy(logits, tensors_of(trial)["label"], label_smoothing=0.25)
    assert functional.cross_entropy(logits, torch.tensor(trial.answer)) == pytest.approx(right)


def test_a_weight_scales_a_row_of_soft_labels_as_a_whole():
    trial = trial_of(
        "cross_entropy:float64(input=normal[4,5],label=shares(1)[4,5],weight=positive[5],soft_label=True)"
    )
    logits, label, weight = tensors_of(trial).values()
    rows = label @ weight
    each = functional.cross_entropy(logits, label, reduction="none")
    assert agrees(trial, each @ rows / rows.sum())


def layer_norm_in_float32(x, one_pass):
    mean = x.mean(-1, keepdims=True)
    squares = np.square(x).mean(-1, keepdims=True) - mean**2
    variance = squares if one_pass else np.square(x - mean).mean(-1, keepdims=True)
    return (x - mean) / np.sqrt(np.maximum(variance, 0) + np.float32(1e-5))


@pytest.mark.parametrize("one_pass", [False, True])
def test_a_large_mean_fails_only_the_variance_that_squares_it(one_pass):
    trial = trial_of("layer_norm:float32(x=normal(3000,1)[6,37],last=1)")
    assert agrees(trial, layer_norm_in_float32(trial.inputs["x"], one_pass)) != one_pass


@pytest.mark.parametrize("dtype", [DType.FLOAT16, DType.BFLOAT16])
@pytest.mark.parametrize("narrow", [False, True])
def test_a_bias_gradient_fails_only_if_it_is_summed_in_sixteen_bits(dtype, narrow):
    op = load_catalog().ops["layer_norm"]
    cell = CellSpec(op.name, "", dtype, "eager", Check.GRADIENT)
    cases = cases_of(op, cell, EAGER, classes=[CaseClass.ORDINARY])
    longest = max(cases, key=lambda case: case.tensors["x"].shape[0])
    trial = trial_of(longest.id.replace("grad(x,weight,bias)", "grad(bias)"))
    [dy] = trial.upstream
    total = sum(dy if narrow else dy.astype(np.float32))
    assert agrees(trial, round_to(total.astype(np.float64), dtype)) != narrow


@pytest.mark.parametrize(("exponent", "passes"), [(-80, True), (-64, False)])
def test_softmax_may_not_stop_its_exponents(exponent, passes):
    trial = trial_of("softmax:float32(x=given(0,-80)[2])")
    assert agrees(trial, np.exp([0, exponent]).astype(np.float32)) is passes


@pytest.mark.parametrize(("pixel", "passes"), [(1, True), (2, True), (1.5, False)])
def test_midway_between_two_pixels_nearest_takes_one_of_them(pixel, passes):
    trial = trial_of(
        "grid_sample:float32(x=given(1,2)[1,1,1,2],grid=const(0)[1,1,1,2],mode='nearest')"
    )
    assert agrees(trial, np.full((1, 1, 1, 1), pixel, np.float32)) is passes


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "is_chosen"),
    [
        *((name, lambda case: "label" in case.wrt) for name in LOSSES_WITH_LABEL_GRADIENTS),
        ("grid_sample", lambda case: case.arguments.get("mode") == "bicubic"),
    ],
)
def test_gradients_that_paddle_lacks_agree_with_torchs(name, is_chosen):
    cell = CellSpec(name, "", DType.FLOAT64, "eager", Check.GRADIENT)
    cases = cases_of(load_catalog().ops[name], cell, TORCH)
    cases = [case for case in cases if is_chosen(case) and not case.writes]
    assert cases
    for case in cases:
        trial = PreparedCase(case, TORCH)
        tensors = {k: x.requires_grad_(k in case.wrt) for k, x in tensors_of(trial).items()}
        out = eval(expression_of(case, TORCH), {"F": functional, **tensors})
        dy = torch.tensor(trial.upstream[0])
        gradients = torch.autograd.grad(out, [tensors[each] for each in case.wrt], dy)
        assert judge(trial, [each.numpy() for each in gradients]).ok, case.id


@pytest.mark.parametrize(
    "case_id",
    [
        "softmax:float32(x=spikes(4100,-12)[223,11],axis=0).seed(6059)",
        "log_softmax:float32(x=spikes(32,-12)[69,36],axis=0).seed(3435)",
    ],
)
def test_a_running_float32_sum_of_one_large_share_and_many_tiny_ones_passes(case_id):
    prepared = trial_of(case_id)
    shifted = prepared.inputs["x"] - prepared.inputs["x"].max(0)
    total = np.cumsum(np.exp(shifted), 0)[-1]
    is_log = case_id.startswith("log")
    assert judge(prepared, [shifted - np.log(total) if is_log else np.exp(shifted) / total]).ok
