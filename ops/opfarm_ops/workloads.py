"""What a call must do at the least, which turns its time into a rate."""

from collections.abc import Callable

from opfarm_ops.arguments import tensors_in
from opfarm_ops.dtypes import COMPLEX, NUMPY
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.seeded_calls import seeded_calls


def bytes_of(prepared: PreparedCase) -> int:
    """Each input and output, once. A backward pass has the gradients in place of the outputs."""
    case, inputs = prepared.case, prepared.inputs
    outputs = zip(prepared.outputs, prepared.output_dtypes, strict=True)
    total = sum(y.size * NUMPY[dtype].itemsize for y, dtype in outputs)
    if case.op.is_random:  # It is judged on the outputs of several calls.
        total //= len(seeded_calls(case, prepared.target))
    total += sum(x.nbytes for x in inputs.values())
    differentiated = tensors_in({name: case.arguments[name] for name in case.wrt})
    return int(total + sum(inputs[name].nbytes for name, _ in differentiated))


def operations_of(prepared: PreparedCase) -> int | None:
    """Multiplications and additions, for the ops that are sums of products."""
    case = prepared.case
    if case.op.name not in _PRODUCTS or case.dtype in COMPLEX:
        return None
    count, factors = _PRODUCTS[case.op.name]
    forward = 2 * count(prepared)
    if not case.wrt:
        return forward
    if count is _attention:  # It is two products, and has two more for each.
        return 2 * forward if set(factors) <= set(case.wrt) else None
    return forward * len(set(factors) & set(case.wrt)) or None


def _matrix_product(prepared: PreparedCase) -> int:
    x = prepared.case.tensors["x"]
    is_transposed = prepared.case.arguments.get("transpose_x") and x.ndim > 1
    depth = x.shape[-2 if is_transposed else -1] if x.ndim else 1
    return prepared.outputs[0].size * depth


def _convolution(prepared: PreparedCase) -> int:
    weight = prepared.case.tensors["weight"]
    return prepared.outputs[0].size * weight.size // (weight.shape[0] or 1)


def _transposed_convolution(prepared: PreparedCase) -> int:
    x, weight = (prepared.case.tensors[name] for name in ("x", "weight"))
    return x.size * weight.size // (weight.shape[0] or 1)


def _attention(prepared: PreparedCase) -> int:
    """As if there were no mask. The axes are batch, position, head and feature."""
    query, key = (prepared.case.tensors[name] for name in ("query", "key"))
    return (query.size + prepared.outputs[0].size) * key.shape[-3]


# For each op: its number of products, and the arguments whose gradients take as many again.
_PRODUCTS: dict[str, tuple[Callable[[PreparedCase], int], tuple[str, ...]]] = {
    **dict.fromkeys(
        ("matmul", "bmm", "mv", "addmm", "baddbmm", "inner", "int8_matmul", "fused_matmul_bias"),
        (_matrix_product, ("x", "y")),
    ),
    **dict.fromkeys(("linear", "weight_only_linear"), (_matrix_product, ("x", "weight"))),
    **{f"conv{n}d": (_convolution, ("x", "weight")) for n in (1, 2, 3)},
    **{f"conv{n}d_transpose": (_transposed_convolution, ("x", "weight")) for n in (1, 2, 3)},
    **dict.fromkeys(
        ("scaled_dot_product_attention", "flash_attention", "flash_attn"),
        (_attention, ("query", "key", "value")),
    ),
}
