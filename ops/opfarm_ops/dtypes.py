"""The twelve dtypes as numpy holds them: their groups, limits and rounding."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from opfarm_ops.vocabulary import DType

Array: TypeAlias = NDArray[Any]

BOOL = (DType.BOOL,)
INTEGERS = (DType.UINT8, DType.INT8, DType.INT16, DType.INT32, DType.INT64)
INDICES = (DType.INT32, DType.INT64)
HALVES = (DType.FLOAT16, DType.BFLOAT16)
WIDE_FLOATS = (DType.FLOAT32, DType.FLOAT64)
FLOATS = HALVES + WIDE_FLOATS
COMPLEX = (DType.COMPLEX64, DType.COMPLEX128)
INEXACT = FLOATS + COMPLEX
FLOATS_AND_COMPLEX64 = (*FLOATS, DType.COMPLEX64)
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
# Most kernels have no integers narrower than 32 bits.
COMMON_REALS = INDICES + FLOATS
COMMON_NUMBERS = COMMON_REALS + COMPLEX
ALL = BOOL + NUMBERS

NUMPY: dict[DType, np.dtype[Any]] = {
    dtype: np.dtype(ml_dtypes.bfloat16 if dtype is DType.BFLOAT16 else dtype.value) for dtype in ALL
}
_BY_NUMPY = {held: dtype for dtype, held in NUMPY.items()}
_PARTS = {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}


@dataclass(frozen=True)
class Format:
    """A floating-point format. `tiny` is its smallest normal number."""

    eps: float
    tiny: float
    max: float

    @property
    def smallest(self) -> float:
        return self.tiny * self.eps


def real_of(dtype: DType) -> DType:
    """The dtype of a complex number's parts; any other dtype is its own."""
    return _PARTS.get(dtype, dtype)


def complex_of(dtype: DType) -> DType:
    return DType.COMPLEX128 if real_of(dtype) is DType.FLOAT64 else DType.COMPLEX64


def _format(dtype: DType) -> Format:
    info = ml_dtypes.finfo(NUMPY[real_of(dtype)])  # type: ignore[no-untyped-call]
    return Format(float(info.eps), float(info.tiny), float(info.max))


FORMATS = {dtype: _format(dtype) for dtype in INEXACT}
LIMITS = {DType.BOOL: (0, 1)} | {
    dtype: (int(np.iinfo(dtype.value).min), int(np.iinfo(dtype.value).max)) for dtype in INTEGERS
}


def largest_of(dtype: DType) -> float:
    return FORMATS[dtype].max if dtype in FORMATS else LIMITS[dtype][1]


def dtype_of(array: Array) -> DType:
    return _BY_NUMPY[array.dtype]


def widen(array: Array) -> Array:
    """Floats as float64 and complex numbers as complex128. Integers keep their width, and wrap."""
    if array.dtype.kind in "biu" or array.dtype == np.float64:
        return array
    with np.errstate(invalid="ignore"):  # converting a signalling NaN would warn
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def round_to(values: Any, dtype: DType) -> Array:
    """Convert with a single rounding, to nearest even."""
    array = np.asarray(values)
    if array.dtype == NUMPY[dtype]:
        return array
    with np.errstate(all="ignore"):
        if dtype is DType.BFLOAT16 and array.dtype != np.float32:
            array = _to_odd_float32(array.astype(np.float64))
        return array.astype(NUMPY[dtype], copy=False)


def _to_odd_float32(exact: Array) -> Array:
    """ml_dtypes goes to bfloat16 through float32. Rounding to odd makes that step harmless."""
    nearest = exact.astype(np.float32)
    inexact = (nearest != exact) & np.isfinite(nearest)
    toward_zero = nearest.view(np.uint32) - (inexact & (abs(nearest) > abs(exact)))
    return np.asarray(toward_zero | inexact, np.uint32).view(np.float32)


def ulp(values: Array, dtype: DType) -> Array:
    """The spacing of `dtype` at each of these float64 or complex128 values. Always finite."""
    form = FORMATS[dtype]
    magnitude = np.asarray(np.fmin(np.fmax(np.abs(values), form.tiny), form.max))
    power_of_two = np.asarray(magnitude.view(np.int64) & 0x7FF0_0000_0000_0000).view(np.float64)
    return power_of_two * form.eps
