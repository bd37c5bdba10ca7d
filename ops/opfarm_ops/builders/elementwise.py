"""Builders for elementwise ops."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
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

# A backward formula may scale its slope by a constant such as 2 or log(10), before or after.
_CONSTANTS = 4


def _overflowed(dy: Array, grad: Any, dtype: DType) -> Array | None:
    steep = np.abs(grad) > np.minimum(np.abs(dy), 1) * (FORMATS[dtype].max / _CONSTANTS)
    return np.where(steep, grad * np.inf, grad) if steep.any() else None


def _underflowed(dy: Array, grad: Any, dtype: DType) -> Array | None:
    flat = (np.abs(grad) < np.abs(dy) * (_CONSTANTS / FORMATS[dtype].max)) & (grad != 0)
    return np.where(flat, 0, grad) if flat.any() else None


def _range_ends(inputs: Iterable[str]) -> Iterator[Convention]:
    """They follow from the slope alone, so an op whose slope is 0 or 1 gets nothing by them."""
    for reason, answer in (
        ("a slope may overflow before it is multiplied by the upstream gradient", _overflowed),
        ("a slope may be a quotient whose divisor overflows", _underflowed),
    ):
        yield Convention(
            reason,
            # With the old graph's `axis`, elements do not line up by numpy's rules.
            when=lambda wrt, axis=-1: bool(wrt) and axis == -1,
            also_gradient=dict.fromkeys(inputs, answer),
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
    sparse: tuple[DType, ...] = (),
    is_slow: bool = False,
    **more: Any,
) -> Op:
    """An op over tensors that broadcast together.

    `inputs` names each tensor and its everyday values; the family adds the rest of the dtype's
    range. `derivatives` gives the slope by each input, which the family chains with `dy`.
    `scalars` may be Python numbers in place of tensors. `extra` yields more samples.
    Samples run a tier later in the `sparse` dtypes, as do the largest if the reference `is_slow`.
    """
    family = Sampler(inputs, attributes or {}, confine, scalars, extra, sparse, is_slow)
    if derivatives:
        more["gradient"] = {name: chained(slope) for name, slope in derivatives.items()}
    more["conventions"] = (*more.get("conventions", ()), *_range_ends(more.get("gradient", ())))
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


def chained(derivative: Formula) -> Formula:
    """The gradient for a slope: `dy` times it, or times its conjugate as frameworks do."""

    def gradient(dy: Array, out: Array, **arguments: Any) -> Any:
        result = dy * np.conj(Scope(arguments, {}, {"out": out})(derivative))
        if np.isrealobj(result) and np.isinf(result).any():
            # A slope past float64's range can come back into it, when `dy` is small.
            with suppress(TypeError):  # scipy's functions take no wider type
                wider = {name: _widest(value) for name, value in arguments.items()}
                slope = Scope(wider, {}, {"out": _widest(out)})(derivative)
                again = np.asarray(dy * slope).astype(np.float64)
                return np.where(np.isinf(result) & np.isfinite(again), again, result)
        return result

    return gradient


def _widest(value: Any) -> Any:
    is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(np.longdouble) if is_real else value
