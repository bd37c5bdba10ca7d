"""The dtype in which a sum or a product is taken. Paddle's `dtype` attribute is `to` here."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core

_WIDER = {
    **dict.fromkeys(ops.LIMITS, (DType.INT64, DType.FLOAT32)),
    **dict.fromkeys(ops.HALVES, ops.WIDE_FLOATS),
    DType.FLOAT32: (DType.FLOAT64,),
    DType.COMPLEX64: (DType.COMPLEX128,),
}


def accumulated(x: Array, to: DType | None) -> Array:
    """`x` as the op reads it. Integers are exact in int64, and wrap later if the result does."""
    x = ops.widen(ops.round_to(x, to)) if to else x
    return x.astype(np.int64) if x.dtype.kind in "biu" else x


def widening(*narrow: DType) -> Callable[..., DType]:
    """The result's dtype, for an op that turns these dtypes into int64."""
    return lambda dtype, to: to or (DType.INT64 if dtype in narrow else dtype)


def wider_results(everyday: ops.Values, **axis: Any) -> Callable[[DType], Samples]:
    """The input is cast first, so a result that its own dtype cannot hold is right."""

    def samples(dtype: DType) -> Samples:
        for to in _WIDER.get(dtype, ()):
            yield core(x=everyday[3, 35], to=to, **axis)
            largest = ops.largest_of(dtype)
            if dtype not in (DType.INT64, DType.BFLOAT16):
                yield broad(x=ops.const(largest)[3, 2], to=to, **axis).forward_only

    return samples
