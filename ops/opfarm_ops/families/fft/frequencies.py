"""The frequency of each bin, and the shifts that put zero in the middle."""

from functools import partial

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, DType, Samples, core, invalid, normal, smoke
from opfarm_ops.families.odd_calls import odd_calls


def _shifts() -> Samples:
    """The two shifts differ only along an axis of odd length."""
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[4, 5, 7], axes=axes) for axes in (OMITTED, 1, -1, [0, 2], (-2,)))
    yield from (core(x=normal[shape]) for shape in ((1,), (8,), (0, 3)))
    yield invalid(x=normal[3], axes=1)


def _windows(dtype: DType) -> Samples:
    yield smoke(n=37)
    yield from (core(n=n, d=d) for n, d in ((1, OMITTED), (2, 0.5), (8, 0.1), (9, 3), (1025, 2.5)))
    yield from odd_calls(dtype, {}, n=[0, -4])


_shift = partial(
    ops.copying,
    calls=_shifts,
    dtypes=(DType.INT64, *ops.WIDE_FLOATS, DType.COMPLEX64),
    lite=ops.NO_CALL,
    kernels=("roll",),
)


def _frequencies(name: str) -> ops.Op:
    return ops.Op(
        name,
        lambda n, d=1.0: getattr(np.fft, name)(n, d),
        _windows,
        dtypes=ops.WIDE_FLOATS,
        paddle=f"paddle.fft.{name}(n, d=d, dtype=dtype)",
        lite=ops.NO_CALL,
        torch=f"torch.fft.{name}(n, d, dtype=dtype, device=device)",
        kernels=("arange", "scale"),
    )


OPS = ops.with_calls(
    _shift("fftshift", lambda x, axes=None: np.fft.fftshift(x, axes)),
    _shift("ifftshift", lambda x, axes=None: np.fft.ifftshift(x, axes)),
    _frequencies("fftfreq"),
    _frequencies("rfftfreq"),
    paddle="paddle.fft",
    torch="torch.fft",
)
