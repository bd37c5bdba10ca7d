"""What the ops of neural-network layers share: data formats, and the error of their sums.

Such an op is declared by a *model*: a function with Paddle's signature, which returns an object
that knows the output, the gradients and their errors.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType

# By the number of spatial axes.
CHANNELS_FIRST = ("NC", "NCL", "NCHW", "NCDHW")
CHANNELS_LAST = ("NC", "NLC", "NHWC", "NDHWC")
Axes = int | tuple[int, ...] | None


def reference_of(model: Callable[..., Any]) -> ops.Formula:
    """The model's output, under the model's own signature and defaults."""
    return wraps(model)(lambda **arguments: model(**arguments).output())


def gradients_of(model: Callable[..., Any], inputs: tuple[str, ...]) -> ops.Gradient:
    return dict.fromkeys(inputs, lambda wrt, dy, **given: model(**given).gradient(wrt, dy))


# Both frameworks keep layers in `nn.functional`.
layer_ops = partial(ops.with_calls, paddle="F", torch="F")


def model_op(
    name: str,
    model: Callable[..., Any],
    samples: ops.Formula,
    inputs: tuple[str, ...],
    reason: str,
    **more: Any,
) -> ops.Op:
    """An op whose model works out its own errors, for this `reason`. `inputs` have gradients."""
    return ops.Op(
        name,
        reference_of(model),
        samples,
        budget=ops.Budget(scale=lambda dtype, **given: model(**given).error(dtype), reason=reason),
        gradient=gradients_of(model, inputs),
        gradient_budget=ops.Budget(
            scale=lambda wrt, dy, dtype, **given: model(**given).gradient_error(wrt, dy, dtype),
            reason=reason,
        ),
        **more,
    )


def is_last(data_format: str | None) -> bool:
    """Whether the channels are the last axis and not the second."""
    return data_format is not None and data_format[1] != "C"


def to_first(x: Array, data_format: str | None) -> Array:
    return np.moveaxis(x, -1, 1) if is_last(data_format) else x


def from_first(x: Array, data_format: str | None) -> Array:
    return np.moveaxis(x, 1, -1) if is_last(data_format) else x


def image(batch: int, channels: int, extents: Sequence[int], data_format: Any = None) -> ops.Shape:
    """The shape of a batch of images. A format that is left out means channels first."""
    last = isinstance(data_format, str) and is_last(data_format)
    return (batch, *extents, channels) if last else (batch, channels, *extents)


def extents_of(shape: ops.Shape, data_format: str | None) -> ops.Shape:
    return shape[1:-1] if is_last(data_format) else shape[2:]


def torch_format(call: str, data_format: str | None) -> str:
    """Spell a call on `{x}`, which takes its channels first, for this format."""
    if not is_last(data_format):
        return call.format(x="x")
    return call.format(x="x.movedim(-1, 1)") + ".movedim(1, -1)"


def onnx_format(call: str, ndim: int, data_format: str | None) -> str:
    if not is_last(data_format):
        return call.format(x="x")
    inner = call.format(x=f"op.Transpose(x, perm={[0, ndim - 1, *range(1, ndim - 1)]})")
    return f"op.Transpose({inner}, perm={[0, *range(2, ndim), 1]})"


def sum_scale(terms: Array, axes: Axes, dtype: DType) -> Array:
    """The error of summing these terms in any order, in units of eps. The axes are kept.

    Terms or partial sums may each be rounded to the dtype once. Those errors are independent, and
    add as squares: that leaves no room for a running sum in float16, even of mixed signs.
    """
    total = np.abs(terms.sum(axes, keepdims=True))
    magnitudes = np.abs(terms).sum(axes, keepdims=True)
    count = terms.size / max(total.size, 1)
    scatter = np.sqrt(np.square(terms).sum(axes, keepdims=True))
    drift = (np.sqrt(count) * magnitudes + count * total) / 4
    return np.asarray(2 * np.fmin(magnitudes, total + 2 * scatter) + ops.accumulator(dtype) * drift)
