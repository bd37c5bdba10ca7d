"""For each bug of the plug-in, a plain Paddle call that says whether its result is right.

It runs as a script on that device, and prints each answer without the bug and with it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle.nn import functional

from benchmarks.planted.plugin.bugs import BUGS
from tests.benchmarks import direct_attention_calls
from tests.support.wide import WidePlugin


def ramp(*shape, dtype="float32"):
    return np.linspace(1, 2, np.prod(shape), dtype=dtype).reshape(shape)


def tensor(values, dtype="float32", **options):
    return paddle.to_tensor(np.asarray(values, dtype), **options)


def same(got, right):
    return np.allclose(got.numpy(), right, rtol=1e-5, atol=0)


def agrees(call, *arrays):
    """With the same call on the CPU."""
    got = call(*map(paddle.to_tensor, arrays))
    paddle.set_device("cpu")
    right = call(*map(paddle.to_tensor, arrays)).numpy()
    paddle.set_device("standin")
    return same(got, right)


def soil(elements):
    """Leaves sevens in the memory that the next tensors of this size get."""
    return len([paddle.full([elements], 7.0) for _ in range(8)])


def before_free_memory(call):
    """Whether `call`, which gives three elements, leaves the fourth of their block as it was."""
    soil(4)
    out = call()
    return paddle.as_strided(out, [2], [3]).numpy()[1] == 7


def gradient(call, x, upstream):
    x = tensor(x, stop_gradient=False)
    return paddle.grad(call(x), x, upstream)[0]


def keeps_no_memory(call):
    call()
    before = paddle.device.memory_allocated()
    for _ in range(10):
        call()
    return paddle.device.memory_allocated() == before


def always(call, x):
    x = tensor(x)
    return len({call(x).numpy().tobytes() for _ in range(6000)}) == 1


def in_view(x):
    x[:, ::2].scale_(2.0)
    return x


def into_output(x, y, out):
    paddle.matmul(x, y, out=out)
    return out


def after_update(x, y):
    paddle.matmul(x, y)
    return paddle.matmul(x, y.scale_(2.0))


def on_soiled(call, *arrays):
    tensors = [tensor(array) for array in arrays]
    soil(16)
    return call(*tensors)


def broadcast_gradient():
    x, y, upstream = tensor(ramp(2, 4)), tensor(ramp(4), stop_gradient=False), paddle.ones([2, 4])
    out = x - y
    soil(16)
    return paddle.grad(out, y, upstream)[0]


def softmax_gradient():
    x, upstream = tensor(ramp(3), stop_gradient=False), tensor(ramp(3))
    out = functional.softmax(x)
    return before_free_memory(lambda: paddle.grad(out, x, upstream)[0])


def relu_of_three():
    x = tensor(ramp(3))
    return before_free_memory(lambda: functional.relu(x))


def adam_step(output, *, peak=None, master=None, skips=False):
    """From a weight of 1, with moments that stay 1/2 and 1/4. The update is 1/2 / (1 + 1/4)."""
    dtype = "float16" if master else "float32"
    rate, mean, square, power1, power2 = (tensor([x]) for x in (0.5, 0.5, 0.25, 0.5, 0.75))
    inputs = tensor([1], dtype), tensor([0.5], dtype), rate, mean, square, peak and tensor([peak])
    inputs += power1, power2, master and tensor([master]), tensor([skips], "bool")
    attributes = 0.5, 0.5, 0.25, False, 1000, bool(master), False, bool(peak)
    return paddle._C_ops.adam_(*inputs, *attributes)[output]


def half_product():
    x = tensor([[1.75 * 2**-10, 1]], "float16")
    return same(paddle.matmul(x, tensor([[1], [1]], "float16")), 1 + 2**-9)


def seeded_draw():
    paddle.seed(1)
    return paddle.rand([4096]).numpy()


def has_one_mask():
    x = tensor(np.ones(100), stop_gradient=False)
    y = functional.dropout(x)
    return same(paddle.grad(y, x)[0], y.numpy())


CALLS = {
    **direct_attention_calls.CALLS,
    "aligns_address_down": lambda: agrees(lambda x: x[1:].abs(), ramp(9)),
    "checks_one_alignment": lambda: agrees(lambda x, y: x - y[1:], ramp(8), ramp(9)),
    "ignores_offset": lambda: agrees(lambda x, y: x @ y[1:], ramp(2, 2), ramp(3, 2)),
    "zero_stride_is_one": lambda: agrees(lambda x: x.as_strided([2, 3], [0, 1]).abs(), ramp(9)),
    "rows_cannot_overlap": lambda: agrees(lambda x: x.as_strided([2, 3], [1, 1]).abs(), ramp(9)),
    "square_is_symmetric": lambda: agrees(lambda x: x @ x, ramp(3, 3)),
    "one_copy_for_each_address": lambda: agrees(
        lambda x: paddle.concat([x, x]), np.random.rand(11)
    ),
    "rereads_input": lambda: agrees(lambda x: x.sigmoid_(), -ramp(4)),
    "writes_packed_rows": lambda: agrees(in_view, ramp(2, 6)),
    "adds_to_given_output": lambda: agrees(into_output, ramp(2, 2), ramp(2, 2), ramp(2, 2)),
    "saves_slope_too_late": lambda: same(
        gradient(lambda x: x.clone().tanh_(), [1], paddle.ones([1])), np.cosh(1) ** -2
    ),
    "last_load_is_unmasked": lambda: agrees(lambda x: x[:5].max(), ramp(8)),
    "masks_by_multiplying": lambda: same(tensor([1, 2, np.nan])[:2].sum(), 3),
    "stores_whole_vectors": relu_of_three,
    "stores_pairs": softmax_gradient,
    "zeros_are_unwritten": lambda: same(on_soiled(paddle.tril, ramp(4, 4)), np.tril(ramp(4, 4))),
    "empty_sum_is_unwritten": lambda: same(on_soiled(paddle.matmul, ramp(4, 0), ramp(0, 4)), 0),
    "adds_without_zeroing": lambda: same(broadcast_gradient(), -2),
    "leaks_workspace": lambda: keeps_no_memory(lambda: functional.softmax(tensor(ramp(2, 3)), 0)),
    "leaks_divisor": lambda: keeps_no_memory(lambda: gradient(paddle.mean, ramp(3), None)),
    "full_last_tile_is_empty": lambda: agrees(paddle.log, ramp(4096) + np.random.rand(1).item()),
    "full_last_round_is_idle": lambda: agrees(lambda x: x.mean(1), np.random.rand(96, 2)),
    "full_last_block_is_dropped": lambda: agrees(paddle.matmul, ramp(2, 256), ramp(256, 2)),
    "grid_is_capped": lambda: agrees(paddle.sqrt, np.random.rand(2**20 + 1)),
    "few_partial_sums": lambda: same(paddle.ones([2**20 + 99]).sum(), 2**20 + 99),
    "rows_in_16_bits": lambda: agrees(functional.softmax, ramp(2**16, 2)),
    "pitch_in_16_bits": lambda: agrees(transposed_without_views, ramp(2, 2**16 + 1)),
    "strides_in_16_bits": lambda: agrees(lambda x: x[:, :2].abs(), ramp(2, 2**16 + 1)),
    "split_overwrites": lambda: agrees(paddle.matmul, ramp(1, 4100), ramp(4100, 1)),
    "plan_forgets_axis": lambda: agrees(
        lambda x: functional.softmax(x, 0) + functional.softmax(x, 1), ramp(2, 3)
    ),
    "plan_forgets_exponent": lambda: agrees(lambda x: x**2 + x**3, ramp(3)),
    "plan_forgets_dtype": lambda: all(
        agrees(paddle.assign, np.random.rand(64).astype(dtype)) for dtype in ("float32", "float64")
    ),
    "keeps_packed_weights": lambda: agrees(after_update, ramp(2, 2), ramp(2, 2)),
    "missing_barrier": lambda: always(lambda x: paddle.maximum(x, x), ramp(9)),
    "cores_race": lambda: always(paddle.sum, ramp(256)),
    "overflows_early": lambda: same(tensor([88.5]).exp(), np.exp(88.5)),
    "one_bad_table_entry": lambda: agrees(functional.sigmoid, np.float32([5.35])),
    "gap_between_pieces": lambda: agrees(paddle.tanh, np.float32([0.56])),
    "whole_factor_in_int32": lambda: agrees(lambda x: x.scale(1e10), ramp(3)),
    "bias_of_next_step": lambda: same(adam_step(0), 0.6),
    "epsilon_inside_root": lambda: same(adam_step(0), 0.6),
    "powers_stand_still": lambda: same(adam_step(4), 0.25),
    "skipped_step_is_counted": lambda: same(adam_step(4, skips=True), 0.5),
    "maximum_is_unused": lambda: same(adam_step(0, peak=1.0), 1 - 0.5 / 2.25),
    "master_is_unwritten": lambda: same(adam_step(6, master=1.0), 0.6),
    "master_is_rounded": lambda: same(adam_step(6, master=1.0), 0.6),
    "five_squarings": lambda: agrees(lambda x: x**33, ramp(3)),
    "diagonal_in_int8": lambda: agrees(lambda x: x.tril(200), ramp(3, 3)),
    "truncates_result": half_product,
    # silu(2) is 225.48 / 128, and silu(3) is 182.89 / 64.
    "drops_low_bits": lambda: same(
        functional.silu(paddle.to_tensor([2.0, 3.0], "bfloat16")).astype("float32"),
        [225 / 128, 183 / 64],
    ),
    "tiles_repeat": lambda: not np.array_equal(*paddle.rand([2, 4096]).numpy()),
    "ignores_global_seed": lambda: np.array_equal(seeded_draw(), seeded_draw()),
    "calls_overlap": lambda: len(np.intersect1d(seeded_draw(), paddle.rand([4096]).numpy())) < 99,
    "rounds_up_to_max": lambda: paddle.rand([2**17], "float16").numpy().max() < 1,
    "guards_log_with_epsilon": lambda: np.abs(paddle.randn([2**20]).numpy()).max() > 4,
    "tail_is_kept": lambda: not functional.dropout(tensor(ramp(100))).numpy().all(),
    "fresh_mask": has_one_mask,
}


def transposed_without_views(x):
    paddle.set_flags({"FLAGS_use_stride_kernel": False})
    out = x.transpose([1, 0])
    paddle.set_flags({"FLAGS_use_stride_kernel": True})
    return out


if __name__ == "__main__":
    plugin, answers = WidePlugin(Path(sys.argv[1])), {}
    paddle.set_device("standin")
    for name, bug in BUGS.items():
        plugin.mend()
        without = bool(CALLS[name]())
        plugin.plant_only(bug.kernel, name)
        answers[name] = [without, bool(CALLS[name]())]
    print(json.dumps(answers))
