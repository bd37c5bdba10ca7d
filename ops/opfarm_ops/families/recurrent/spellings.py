"""How each runtime is handed a case's weights, which its layers would otherwise draw themselves."""

from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Tensor

_TORCH_NAMES = {"RNN_TANH": "rnn_tanh", "RNN_RELU": "rnn_relu", "LSTM": "lstm", "GRU": "gru"}
# ONNX's operator, the order in which it takes Paddle's gates, and its attributes.
_ONNX_FORMS = {
    "RNN_TANH": ("RNN", [0], ""),
    "RNN_RELU": ("RNN", [0], "activations=['Relu'] * {directions}"),
    "LSTM": ("LSTM", [0, 3, 1, 2], ""),
    "GRU": ("GRU", [1, 0, 2], "linear_before_reset=1"),
}
_GATED = "_gate_activation=F.sigmoid, _activation=paddle.tanh"
_PADDLE_CELLS = {
    "RNN_TANH": ("SimpleRNNCell", "_activation_fn=paddle.tanh"),
    "RNN_RELU": ("SimpleRNNCell", "_activation_fn=F.relu"),
    "LSTM": ("LSTMCell", f"{_GATED}, proj_size=0"),
    "GRU": ("GRUCell", _GATED),
}


def _biases_of_a_cell(biases: Any) -> tuple[str, str]:
    return ("biases_0", "biases_1") if biases else ("None", "None")


def paddle_cell(mode: str, biases: Any, **_: Any) -> str:
    """The cell's own `forward` runs on a holder of the weights, so no initializer runs."""
    cell, activations = _PADDLE_CELLS[mode]
    fields = "weight_ih=weights_0, weight_hh=weights_1, bias_ih={}, bias_hh={}"
    holder = f"type('Cell', (), dict({fields.format(*_biases_of_a_cell(biases))}, {activations}))"
    states = "states" if mode == "LSTM" else "states_0"
    return f"paddle.nn.{cell}.forward({holder}, x, {states})[1]"


def legacy_cell(mode: str, **given: Any) -> str:
    """The old IR gives a wrong gradient where one output feeds another, as `c` does `h`."""
    call = paddle_cell(mode, **given)
    return f"[paddle.assign(each) for each in {call}]" if mode == "LSTM" else call


def torch_cell(mode: str, biases: Any, **_: Any) -> str:
    states = "states" if mode == "LSTM" else "states_0"
    parameters = ", ".join(("weights_0", "weights_1", *_biases_of_a_cell(biases)))
    return f"torch.{_TORCH_NAMES[mode]}_cell(x, {states}, {parameters})"


def _sizes(states: list[Tensor], bidirectional: bool) -> tuple[int, int]:
    """The number of layers, and the hidden size."""
    return states[0].shape[0] // (1 + bidirectional), states[0].shape[-1]


def paddle_layers(
    mode: str, x: Tensor, states: list[Tensor], biases: Any, bidirectional: bool, **_: Any
) -> str | None:
    """The call that `paddle.nn.LSTM` and its like make. Without biases they run cells instead."""
    layers, hidden = _sizes(states, bidirectional)
    tensors = "x, states, weights + biases, sequence_length, paddle.zeros([0], 'uint8')"
    sizes = f"{x.shape[-1]}, {hidden}, {layers}"
    call = f"paddle._C_ops.rnn({tensors}, 0.0, bidirectional, {sizes}, {mode!r}, 0, not training)"
    return f"(lambda out, _, last: [out, *last])(*{call})" if biases else None


def legacy_layers(
    mode: str, x: Tensor, states: list[Tensor], biases: Any, bidirectional: bool, **_: Any
) -> str | None:
    """`legacy` gives one output, so the layer's own method appends the operator."""
    layers, hidden = _sizes(states, bidirectional)
    helper = "paddle.base.layer_helper.LayerHelper('rnn')"
    fields = (
        f"mode={mode!r}, input_size={x.shape[-1]}, hidden_size={hidden}, num_layers={layers}, "
        f"num_directions={1 + bidirectional}, state_components={len(states)}, time_major=True, "
        f"dropout=0.0, training=training, _all_weights=weights + biases, _helper={helper}, "
        f"_dropout_state={helper}.create_variable(dtype='uint8')"
    )
    holder = f"type('Layer', (), dict({fields}))"
    call = f"paddle.nn.LSTM._cudnn_impl({holder}, x, states, sequence_length)"
    return f"paddle.utils.flatten({call})" if biases else None


def torch_layers(
    mode: str,
    x: Tensor,
    states: list[Tensor],
    biases: Any,
    sequence_length: Tensor | None,
    bidirectional: bool,
    **_: Any,
) -> str:
    """Rows of several lengths are packed, for which torch sorts them by length."""
    kinds = ("weights", "biases") if biases else ("weights",)
    pairs = range(0, 2 * states[0].shape[0], 2)
    names = ", ".join(f"{kind}_{at + side}" for at in pairs for kind in kinds for side in (0, 1))
    layers = _sizes(states, bidirectional)[0]
    options = f"[{names}], {bool(biases)}, {layers}, 0.0, training, bidirectional"
    function, first = f"torch.{_TORCH_NAMES[mode]}", "" if mode == "LSTM" else "[0]"
    if sequence_length is None:
        return f"{function}(x, states{first}, {options}, False)"
    rnn = "torch.nn.utils.rnn"
    ordered = f"[each[:, packed.sorted_indices] for each in states]{first}"
    call = f"{function}(packed.data, packed.batch_sizes, {ordered}, {options})"
    padded = f"{rnn}.pad_packed_sequence(packed._replace(data=out), total_length={x.shape[0]})[0]"
    results = f"[{padded}, *(each[:, packed.unsorted_indices] for each in last)]"
    packing = f"{rnn}.pack_padded_sequence(x, sequence_length.cpu(), enforce_sorted=False)"
    return f"(lambda packed: (lambda out, *last: {results})(*{call}))({packing})"


def onnx_layer(
    mode: str,
    states: list[Tensor],
    biases: Any,
    sequence_length: Tensor | None,
    bidirectional: bool,
    **_: Any,
) -> str | None:
    """ONNX's operators have one layer, and take int32 lengths."""
    layers, hidden = _sizes(states, bidirectional)
    if layers != 1 or (sequence_length and sequence_length.dtype is not ops.DType.INT32):
        return None
    (operator, order, more), directions = _ONNX_FORMS[mode], 1 + bidirectional
    rows = f"np.arange({len(order) * hidden}).reshape(-1, {hidden})[{order}].reshape(1, -1)"

    def of_each_direction(kind: str, side: int) -> str:
        parts = (f"op.Gather({kind}_{2 * at + side}, {rows})" for at in range(directions))
        return f"op.Concat({', '.join(parts)}, axis=0)"

    w, r, *halves = (of_each_direction(k, side) for k in ("weights", "biases") for side in (0, 1))
    b = f"op.Concat({', '.join(halves)}, axis=1)" if biases else "None"
    call = (
        f"op.{operator}(x, {w}, {r}, {b}, sequence_length, *states, outputs={1 + len(states)}, "
        f"hidden_size={hidden}, direction={'bidirectional' if bidirectional else 'forward'!r}, "
        f"{more.format(directions=directions)})"
    )
    out = "op.Reshape(op.Transpose(out, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))"
    return f"(lambda out, *last: [{out}, *last])(*{call})"
