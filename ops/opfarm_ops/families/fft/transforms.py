"""The six transforms, along one axis, two, or any number."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import (
    OMITTED,
    Array,
    DType,
    Samples,
    broad,
    core,
    invalid,
    normal,
    smoke,
)
from opfarm_ops.families.fft.references import FROM_REAL, TO_REAL, Transform
from opfarm_ops.families.odd_calls import odd_calls

_NORMS = (OMITTED, "ortho", "forward")
# Each small radix, mixed radices, prime powers, and primes large enough for Bluestein's method.
_LENGTHS = (1, 2, 3, 4, 5, 7, 11, 13, 16, 30, 49, 64, 97, 210, 256, 1009, 4096)
_REASON = "a transform's error is bounded for the whole signal"


def _along_one(kind: str, dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37])
    # `n` crops and pads, to an odd and to an even length.
    sizes = zip((OMITTED, 5, 4, 21, 24), itertools.cycle((0, OMITTED, -2)), itertools.cycle(_NORMS))
    for at, (n, axis, norm) in enumerate(sizes):
        yield core(x=normal[6, 7, 8], n=n, axis=axis, norm=norm)
        yield broad(x=normal[9, 2, 9], n=n, axis=axis, norm=_NORMS[(at + 1) % 3])
    for n in _LENGTHS:
        if kind in TO_REAL:
            yield broad(x=normal[2, n // 2 + 1], n=n)
        else:
            yield broad(x=normal[2, n])
    yield from (core(x=normal[0, 4]), core(x=normal[10], norm="backward"))
    # One peak, a flat spectrum, and sizes at which a threshold or a half type would show.
    signals = (ops.const(1), ops.planted(ops.const(0), 1, 3), normal(0, 2.0**-60), normal(0, 2**60))
    yield from (broad(x=values[48]).forward_only for values in signals)
    large = broad if dtype in (DType.FLOAT32, DType.COMPLEX64) else ops.thorough
    yield from (large(x=normal[shape]).forward_only for shape in ((65_537,), (ops.LONG, 2)))
    yield ops.thorough(x=normal[2**20])
    bad = ({"n": 0}, {"n": -3}, {"axis": 2}, {"norm": "none"})
    yield from (invalid(x=normal[3, 4], **arguments) for arguments in bad)
    yield from odd_calls(dtype, {}, x=[normal[()], normal[3, 0], ops.specials[16]])


def _along_two() -> Samples:
    yield smoke(x=normal[2, 5, 12])
    yield core(x=normal[4, 5, 6], s=[7, 3], axes=[2, 0], norm="ortho")
    yield broad(x=normal[7, 6], s=(4, 9), norm="forward")
    yield broad(x=normal[64, 33], norm="backward")
    yield invalid(x=normal[5])


def _along_any(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 5, 12])
    forms = (
        *(([3, 9], OMITTED), (OMITTED, [0, 2]), (OMITTED, (-1, 0)), ([8, 3, 2], [1, 2, 0])),
        *(([7], [1]), ([5, 1], [0, 1]), ((2, 7, 12), OMITTED)),
    )
    for at, (s, axes) in enumerate(forms):
        yield (core if at < 4 else broad)(x=normal[4, 5, 6], s=s, axes=axes, norm=_NORMS[at % 3])
    shapes = ((9,), (2, 3, 4, 5), ops.HIGH_RANK[0], (17, 97), (16, 16, 16))
    yield from (broad(x=normal[shape], norm="backward") for shape in shapes)
    bad = ({"s": [2, 0]}, {"s": [2, 3], "axes": [0]}, {"axes": [0, 2]})
    yield from (invalid(x=normal[3, 4], **arguments) for arguments in bad)
    yield from odd_calls(dtype, {"x": normal[3, 4]}, axes=[[1, 1], []])


def _as_pairs(array: Array) -> Array:
    return np.stack([array.real, array.imag], axis=-1)


def _onnx_dft(kind: str) -> ops.Formula:
    """ONNX has no complex tensors, so only real signals are given to it."""

    def spelling(x: ops.Tensor, n: int | None, axis: int, dtype: DType) -> str | None:
        length = "None" if n is None else "np.array(n)"
        along = f"np.array({axis + x.ndim * (axis < 0)})"
        flags = f"inverse={int(kind == 'ifft')}, onesided={int(kind == 'rfft')}"
        call = f"op.DFT(op.Unsqueeze(x, np.array([-1])), {length}, {along}, {flags})"
        return call if dtype in ops.FLOATS and axis < x.ndim else None

    return spelling


def _old_operator(kind: str, plan: Callable[..., Transform]) -> ops.Formula:
    """Paddle 3.3's functions raise under the old IR. Only they crop, pad and check arguments."""

    def spelling(dtype: DType, **given: Any) -> str | None:
        is_complex, is_plain = dtype in ops.COMPLEX, given.get("n", given.get("s")) is None
        try:
            call = plan(**given)
        except (IndexError, ValueError):
            return None
        if not is_plain or (kind in TO_REAL and not is_complex):
            return None
        operator = "fft_c2r" if kind in TO_REAL else "fft_c2c" if is_complex else "fft_r2c"
        attributes = f"axes={[*call.axes]}, normalization=norm, forward={kind[0] != 'i'}"
        more = f"onesided={kind in FROM_REAL}" if operator == "fft_r2c" else ""
        return f"legacy({operator!r}, {{'X': x}}, {attributes}, {more})"

    return spelling


def _transform(name: str, **more: Any) -> ops.Op:
    kind = name.rstrip("2n")
    reference, plan, samples = _FORMS[name.removeprefix(kind)](kind)

    def error(out: Array, **given: Any) -> Any:
        return plan(**given).error(given["x"], out)

    budget = ops.Budget(ulps=1, scale=error, reason=_REASON)
    # There are no half types, since their results would need a complex half type.
    dtypes: tuple[DType, ...] = ops.WIDE_FLOATS + (() if kind in FROM_REAL else ops.COMPLEX)
    if kind in TO_REAL:  # a real input is only converted
        dtypes = (DType.FLOAT32, *ops.COMPLEX)
    if name in ("fft", "ifft", "rfft"):
        in_pairs = ops.Convention(
            "ONNX gives the two parts of each number along a last axis",
            "onnxruntime",
            reference=lambda **given: _as_pairs(plan(**given).result()),
            budget=replace(
                budget, scale=lambda **given: error(plan(**given).result(), **given)[..., None]
            ),
        )
        more |= {"onnx": _onnx_dft(kind), "conventions": [in_pairs]}
    kernel = "fft_r2c" if kind in FROM_REAL else "fft_c2r" if kind in TO_REAL else "fft_c2c"
    return ops.Op(
        name,
        reference,
        samples,
        dtypes=dtypes,
        budget=budget,
        gradient={"x": lambda dy, **given: plan(**given).adjoint(dy)},
        gradient_budget=replace(
            budget, scale=lambda dy, grad, **given: plan(**given).error(dy, grad)
        ),
        gradient_dtypes=dtypes,
        legacy=ops.NO_CALL if name.endswith("2") else _old_operator(kind, plan),
        lite=ops.NO_CALL,
        kernels=(kernel, "fft_r2c") if kernel == "fft_c2c" else (kernel,),
        **more,
    )


# The reference, the transform that the same arguments describe, and the samples.
_Form = tuple[ops.Formula, Callable[..., Transform], ops.Formula]


def _one_axis(kind: str) -> _Form:
    def plan(x: Array, n: int | None, axis: int, norm: str) -> Transform:
        return Transform.of(kind, x, None if n is None else [n], [axis], norm)

    def reference(x: Array, n: int | None = None, axis: int = -1, norm: str = "backward") -> Array:
        return plan(x, n, axis, norm).result()

    return reference, plan, partial(_along_one, kind)


def _several_axes(default: tuple[int, int] | None, samples: ops.Formula, kind: str) -> _Form:
    def reference(x: Array, s: Any = None, axes: Any = default, norm: str = "backward") -> Array:
        ops.require(default is None or len(axes) == 2, "there are two axes")
        return Transform.of(kind, x, s, axes, norm).result()

    return reference, partial(Transform.of, kind), samples


_FORMS: dict[str, Callable[[str], _Form]] = {
    "": _one_axis,
    "2": partial(_several_axes, (-2, -1), _along_two),
    "n": partial(_several_axes, None, _along_any),
}

OPS = ops.with_calls(
    *map(_transform, ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")),
    *map(_transform, ("fft2", "ifft2", "rfft2", "irfft2", "hfft2", "ihfft2")),
    _transform("fftn", aliases=("fft_c2c",)),
    _transform("rfftn", aliases=("fft_r2c",)),
    _transform("irfftn", aliases=("fft_c2r",)),
    *map(_transform, ("ifftn", "hfftn", "ihfftn")),
    paddle="paddle.fft",
    torch="torch.fft",
)
