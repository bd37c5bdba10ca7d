"""Builders for elementwise ops."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.arguments import Values
from opfarm_ops.binding import Formula, Scope
from opfarm_ops.builders.elementwise_samples import Attributes, Confine, Sampler
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import normal
from opfarm_ops.dtypes import COMMON_REALS, FORMATS, Array
from opfarm_ops.vocabulary import DType


def _at_the_ends_of_the_range(out: Array, grad: Any, dtype: DType, **arguments: Any) -> Any:
    form = FORMATS[dtype]
    marked = ~(np.abs(out) <= form.max / 16) | (np.abs(grad) > form.max / 16)
    for argument in arguments.values():
        if isinstance(argument, np.ndarray) and argument.dtype.kind in "fc":
            tiny = (np.abs(argument) < form.tiny * 16) & (argument != 0)
            marked = marked | tiny if tiny.any() else marked
    return marked


_RANGE_ENDS = Convention(
    "the steps of a backward formula, in whichever order, overflow or underflow at these sizes",
    # With the old graph's `axis`, elements do not line up by numpy's rules.
    when=lambda axis=-1: axis == -1,
    unspecified_gradient=_at_the_ends_of_the_range,
)


def elementwise(
    name: str,
    reference: Formula,
    inputs: Mapping[str, Values],
    derivatives: Mapping[str, Formula] | None = None,
    *,
    attributes: Attributes | None = None,
    confine: Confine | None = None,
    scalars: tuple[str, ...] = (),
    extra: Formula | None = None,
    **more: Any,
) -> Op:
    """An op over tensors that broadcast together.

    `inputs` names each tensor and its everyday values; the family adds the rest of the dtype's
    range. `derivatives` gives the slope by each input, which the family chains with `dy`.
    `scalars` may be Python numbers in place of tensors. `extra` yields more samples.
    """
    family = Sampler(inputs, attributes or {}, confine, scalars, extra)
    if derivatives:
        more["gradient"] = {name: _chained(slope) for name, slope in derivatives.items()}
    more["conventions"] = (*more.get("conventions", ()), _RANGE_ENDS)
    more["elementwise"] = True
    return Op(name, reference, lambda dtype: family.samples(dtype), **more)


def unary(
    name: str,
    reference: Formula,
    domain: Values = normal,
    derivative: Formula | None = None,
    **more: Any,
) -> Op:
    """An elementwise op of `x`."""
    return elementwise(
        name, reference, {"x": domain}, {"x": derivative} if derivative else None, **more
    )


# A function of `x` that takes integers as floats.
math_op = partial(unary, dtypes=COMMON_REALS, promotes=True)


def binary(
    name: str,
    reference: Formula,
    x: Values = normal,
    y: Values = normal,
    derivatives: Sequence[Formula] = (),
    **more: Any,
) -> Op:
    """An elementwise op of `x` and `y`."""
    slopes = dict(zip("xy", derivatives, strict=False))
    return elementwise(name, reference, {"x": x, "y": y}, slopes, **more)


def _chained(derivative: Formula) -> Formula:
    """Frameworks give the gradient of a complex function as `dy` times the conjugate."""

    def gradient(dy: Array, out: Array, **arguments: Any) -> Any:
        return dy * np.conj(Scope(arguments, {}, {"out": out})(derivative))

    return gradient
