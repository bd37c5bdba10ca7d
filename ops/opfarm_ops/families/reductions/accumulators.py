"""The dtype in which a sum or a product is taken. Paddle's `dtype` attribute is `to` here."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Values
from opfarm_ops.declaration import Convention
from opfarm_ops.domains import const
from opfarm_ops.dtypes import HALVES, LIMITS, WIDE_FLOATS, Array, largest_of, round_to, widen
from opfarm_ops.samples import Sample, broad, core
from opfarm_ops.vocabulary import DType

_WIDER = {
    **dict.fromkeys(LIMITS, (DType.INT64, DType.FLOAT32)),
    **dict.fromkeys(HALVES, WIDE_FLOATS),
    DType.FLOAT32: (DType.FLOAT64,),
    DType.COMPLEX64: (DType.COMPLEX128,),
}


def accumulated(x: Array, to: DType | None) -> Array:
    """`x` as the op reads it. Integers are exact in int64, and wrap later if the result does."""
    x = widen(round_to(x, to)) if to else x
    return x.astype(np.int64) if x.dtype.kind in "biu" else x


def widening(*narrow: DType) -> Callable[..., DType]:
    """The result's dtype, for an op that turns these dtypes into int64."""
    return lambda dtype, to: to or (DType.INT64 if dtype in narrow else dtype)


def wider_results(everyday: Values, **axis: Any) -> Callable[[DType], Iterator[Sample]]:
    """The input is cast first, so a result that its own dtype cannot hold is right."""

    def samples(dtype: DType) -> Iterator[Sample]:
        for to in _WIDER.get(dtype, ()):
            yield core(x=everyday[3, 35], to=to, **axis)
            largest = largest_of(dtype)
            if dtype not in (DType.INT64, DType.BFLOAT16):
                yield broad(x=const(largest)[3, 2], to=to, **axis).forward_only

    return samples


TORCH_WIDENS = Convention("every integer gives int64", on="torch", result=widening(*LIMITS))
ONNX_KEEPS = Convention("the result has the input's dtype", on="onnxruntime", result=widening())
