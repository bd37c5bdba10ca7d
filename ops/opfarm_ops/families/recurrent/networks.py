"""Simple, LSTM and GRU cells, and Paddle's `rnn` kernel, which stacks and unrolls them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, normal, smoke
from opfarm_ops.families.recurrent import spellings
from opfarm_ops.families.recurrent.estimates import Estimate
from opfarm_ops.families.recurrent.references import GATES, Network, gradients_of, outputs_of

_CARRIED = "each step's roundings are carried through all later steps"
# Rows of a batch of 3, over 4 steps: unsorted, all whole, and with a step that no row reaches.
_LENGTHS = (
    ops.literal([2, 4, 1], DType.INT32),
    ops.literal([4, 4, 4], DType.INT32),
    ops.literal([3, 1, 3], DType.INT64),
)
_LAYER_CONVENTIONS = (
    ops.refused(
        "torch checks the width of the input in its modules, and not in this function",
        "torch",
        lambda x, weights: x.shape[-1] != weights[0].shape[-1],
    ),
    ops.Convention(
        "ONNX Runtime registers float64 kernels that only say that they do not support it yet",
        "onnxruntime",
        when=lambda dtype: dtype is DType.FLOAT64,
        may_raise=True,
    ),
)


def _mode(kind: str, activation: str = "tanh", **_: Any) -> str:
    ops.require(activation in ("tanh", "relu"), "the activation is tanh or relu")
    return f"RNN_{activation.upper()}" if kind == "RNN" else kind


def _tensors(
    kind: str, x: ops.Shape, hidden: int, layers: int = 1, bidirectional: Any = OMITTED
) -> dict[str, Any]:
    """A cell's `x` has no axis of time. Weights shrink with their width, as initializers' do."""
    directions = 2 if bidirectional is True else 1
    count, rows = layers * directions, GATES[_mode(kind)] * hidden
    inputs = [x[-1]] * directions + [directions * hidden] * (count - directions)
    widths = [width for each in inputs for width in (each, hidden)]
    state = normal[(count, x[1], hidden) if len(x) == 3 else (x[0], hidden)]
    return {
        "x": normal[x],
        "states": [state] * (2 if kind == "LSTM" else 1),
        "weights": [normal(0, 2.0 ** -(n.bit_length() // 2))[rows, n] for n in widths],
        "biases": [normal[rows]] * 2 * count,
        "bidirectional": bidirectional,
    }


def _shared_samples(kind: str, steps: ops.Shape, dtype: DType) -> Samples:
    small = _tensors(kind, (*steps, 3, 5), 4)
    yield smoke(**_tensors(kind, (*steps, 3, 7), 9))
    yield broad(**_tensors(kind, (*(1 for _ in steps), 1, 1), 1))
    yield broad(**small | {"biases": OMITTED})
    # The gates saturate, where an exponential in them may overflow.
    yield broad(**small | {"x": normal(0, 100)[*steps, 3, 5]})
    if kind == "RNN":
        yield from (
            core(**small, activation="relu").forward_only,
            broad(**small, activation="relu"),
        )
    for batch, inputs, hidden in ((2, 17, 33), (16, 32, 16), (67, 3, 2)):
        sized = _tensors(kind, (*steps, batch, inputs), hidden)
        yield (broad if dtype is DType.FLOAT32 else ops.thorough)(**sized).forward_only
        yield (broad if hidden == 33 else ops.thorough)(**sized)
    yield ops.thorough(**_tensors(kind, (*steps, 32, 128), 256))
    if dtype is DType.FLOAT32:
        yield ops.invalid(**small | {"x": normal[*steps, 3, 6]})


def _layer_samples(kind: str, dtype: DType) -> Samples:
    yield from _shared_samples(kind, (2,), dtype)
    options = {
        "layers": [1, 2],
        "bidirectional": [OMITTED, True],
        "lengths": [OMITTED, _LENGTHS[0]],
    }
    for row in ops.pairwise(options):
        lengths = row.pop("lengths")
        arguments = _tensors(kind, (4, 3, 5), 2, **row) | {"sequence_length": lengths}
        is_fullest = row == {"layers": 2, "bidirectional": True}
        yield (core if is_fullest and dtype is DType.FLOAT32 else broad)(**arguments)
    both_ways = _tensors(kind, (4, 3, 5), 3, bidirectional=True)
    for lengths in _LENGTHS:
        yield broad(**both_ways, sequence_length=lengths).forward_only
        yield ops.thorough(**both_ways, sequence_length=lengths)
    deep = _tensors(kind, (4, 3, 2), 3, layers=3)
    for more in ({}, {"sequence_length": _LENGTHS[0]}):
        yield core(**both_ways, **more, training=False).forward_only
        yield broad(**deep, **more, training=False).forward_only
    yield from (broad(**deep).forward_only, ops.thorough(**deep))
    long = _tensors(kind, (67, 2, 3), 4)
    yield from (broad(**long).forward_only, ops.thorough(**long))


def _network(kind: str, dtype: DType, dy: Sequence[Array] = (), **given: Any) -> Network:
    return Network(
        _mode(kind, **given),
        **{name: given[name] for name in ("x", "states", "weights", "biases")},
        lengths=given.get("sequence_length"),
        directions=2 if given.get("bidirectional") else 1,
        dtype=dtype,
        dy=dy,
    )


def _layer_outputs(kind: str, **given: Any) -> list[Estimate]:
    return outputs_of(_network(kind, **given))


def _layer_gradients(kind: str, dy: list[Array], wrt: str, **given: Any) -> list[Estimate]:
    return gradients_of(_network(kind, dy=dy, **given))[wrt]


def _one_step(kind: str, x: Array, states: Sequence[Array], **given: Any) -> Network:
    return _network(kind, x=x[None], states=[each[None] for each in states], **given)


def _cell_outputs(kind: str, **given: Any) -> list[Estimate]:
    return [each[0] for each in outputs_of(_one_step(kind, **given))[1:]]


def _cell_gradients(kind: str, dy: list[Array], wrt: str, **given: Any) -> list[Estimate]:
    upstream = [each[None] for each in (np.zeros_like(dy[0]), *dy)]
    found = gradients_of(_one_step(kind, dy=upstream, **given))[wrt]
    return [each[0] for each in found] if wrt in ("x", "states") else found


def _recurrent(
    name: str,
    kind: str,
    outputs: Callable[..., list[Estimate]],
    gradients: Callable[..., list[Estimate]],
    samples: ops.Formula,
    calls: Mapping[str, Any],
    **more: Any,
) -> ops.Op:
    def reference(
        dtype: DType,
        biases: Any = None,
        sequence_length: Any = None,
        bidirectional: bool = False,
        training: bool = True,
        **given: Any,
    ) -> list[Array]:
        """Without dropout, `training` only chooses the kernel's path."""
        given |= {"sequence_length": sequence_length, "bidirectional": bidirectional}
        return [each.value for each in outputs(kind, dtype=dtype, biases=biases, **given)]

    def errors(dtype: DType, **given: Any) -> list[Array]:
        return [each.error for each in outputs(kind, dtype=dtype, **given)]

    def gradient(part: str, /) -> ops.Formula:
        return lambda dtype, dy, wrt, **given: [
            getattr(each, part) for each in gradients(kind, dy, wrt, dtype=dtype, **given)
        ]

    def spelled(call: ops.Formula) -> ops.Formula:
        return lambda **given: call(_mode(kind, **given), **given)

    more |= {runtime: spelled(call) for runtime, call in calls.items()}
    budget = ops.Budget(ulps=1, scale=errors, floor=16, reason=_CARRIED)
    return ops.Op(
        name,
        reference,
        samples,
        budget=budget,
        gradient=dict.fromkeys(("x", "states", "weights", "biases"), gradient("value")),
        gradient_budget=replace(budget, scale=gradient("error")),
        **more,
    )


def _cell(name: str, kind: str, **more: Any) -> ops.Op:
    calls = {
        "paddle": spellings.paddle_cell,
        "legacy": spellings.legacy_cell,
        "torch": spellings.torch_cell,
    }
    samples = partial(_shared_samples, kind, ())
    return _recurrent(
        name, kind, _cell_outputs, _cell_gradients, samples, calls, lite=ops.NO_CALL, **more
    )


def _layers(name: str, kind: str, **more: Any) -> ops.Op:
    calls = {
        "paddle": spellings.paddle_layers,
        "legacy": spellings.legacy_layers,
        "torch": spellings.torch_layers,
        "onnx": spellings.onnx_layer,
    }
    samples = partial(_layer_samples, kind)
    more |= {"lite": ops.NO_CALL, "kernels": ("rnn",), "conventions": _LAYER_CONVENTIONS}
    return _recurrent(name, kind, _layer_outputs, _layer_gradients, samples, calls, **more)


OPS = [
    _cell("simple_rnn_cell", "RNN", aliases=("rnn_cell",), kernels=("matmul", "tanh", "relu")),
    _cell("lstm_cell", "LSTM", kernels=("matmul", "sigmoid", "tanh")),
    _cell("gru_cell", "GRU", kernels=("matmul", "sigmoid", "tanh")),
    _layers("simple_rnn", "RNN", aliases=("rnn_tanh", "rnn_relu")),
    _layers("lstm", "LSTM", aliases=("rnn",)),
    _layers("gru", "GRU"),
]
