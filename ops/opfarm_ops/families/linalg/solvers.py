"""Inverses, determinants, powers and linear systems."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.axes import products_of_others
from opfarm_ops.families.linalg.family import (
    LARGE,
    SCALES,
    UNFACTORABLE,
    amplification,
    normwise,
    square_matrices,
)
from opfarm_ops.families.linalg.matrices import (
    LAPACK,
    ORDERS,
    adjoint,
    dominant,
    indefinite,
    largest,
    pivoting,
    spaced,
)
from opfarm_ops.families.odd_calls import odd_calls

# Zeros on the diagonal, and an odd number of row exchanges.
_EXCHANGE = ops.literal([[0, 2, 0], [1, 0, 0], [0, 0, 4]])
# Elimination is exact on these, so every method finds that they are singular.
_SINGULAR = (
    ops.literal([[1, 2], [2, 4]]),
    ops.literal([[2, 0, 1], [1, 0, 4], [4, 0, 1]]),
    ops.const(0)[2, 3, 3],
)
_SCALED = [core(x=pivoting(scale)[3, 3]) for scale in SCALES]

_RESULT = normwise(lambda x, out: amplification(x) * largest(out))
_GRADIENT = normwise(lambda x, grad: 4 * amplification(x) * largest(grad))


def _cofactors(x: Array) -> Any:
    """Through the singular values, so that a singular matrix has them too."""
    u, s, vh = np.linalg.svd(x)
    phase = np.linalg.det(u @ vh)[..., None, None]
    return phase.conj() * (u * products_of_others(s)[..., None, :]) @ vh


def _det_error(x: Array, out: Array) -> Any:
    """A determinant may be taken as the `exp` of a sum of logarithms."""
    first_order = largest(x) * largest(_cofactors(x)) * amplification(x)
    return first_order[..., 0, 0] + np.abs(out * np.log(np.abs(out) + (out == 0)))


def _slogdet(x: Array) -> Array:
    return np.stack(np.linalg.slogdet(x))


def _slogdet_error(x: Array, out: Array) -> Any:
    return amplification(x)[..., 0, 0] + np.sqrt(x.shape[-1]) * np.abs(out)


def _power_gradient(dy: Array, x: Array, n: int) -> Any:
    base = adjoint(np.linalg.inv(x) if n < 0 else x)
    powers = [np.linalg.matrix_power(base, at) for at in range(abs(n))]
    total = sum((a @ dy @ b for a, b in zip(powers, powers[::-1], strict=True)), np.zeros_like(x))
    return -base @ total @ base if n < 0 else total


def _systems(dtype: DType, filling: ops.Values, attributes: Mapping[str, Sequence[Any]]) -> Samples:
    """`x` is square. With `left` false, `y` is the transpose of what it would be."""

    def system(x: ops.Shape, y: ops.Shape, left: Any = OMITTED, **row: Any) -> dict[str, Any]:
        y = y if left else (*y[:-2], y[-1], y[-2])
        return {"x": filling[x], "y": normal[y], "left": left, **row}

    rows = list(ops.pairwise(attributes))
    cycled = itertools.cycle(rows)
    yield smoke(**system((2, 5, 5), (2, 5, 3)))
    yield from (core(**system((4, 4), (4, 4), **row)) for row in rows)
    batches = (((3,), ()), ((), (3,)), ((2, 1), (3,)), ((1,), (2, 3)), ((2, 3), (3,)), ((0,), (0,)))
    for x, y in batches:
        yield core(**system((*x, 4, 4), (*y, 4, 2), **next(cycled)))
        yield broad(**system((*x, 4, 4), (*y, 4, 1), **next(cycled)))
    for n, k in (*zip(ORDERS, ORDERS[::-1], strict=True), (0, 2), (3, 0), (3, 1025)):
        yield broad(**system((n, n), (n, k), **next(cycled)))
    yield from (broad(**system((*b, n, n), (*b, n, k))) for *b, n, k in ((64, 256), (48, 8, 8)))
    yield from (ops.thorough(**system(shape, shape)) for shape in LARGE)
    yield from (core(x=filling(scale)[3, 3], y=normal[3, 2]) for scale in SCALES)
    yield core(x=filling[2, 4, 4].strided, y=normal[2, 4, 3].strided)
    yield from odd_calls(dtype, system((4, 4), (4, 2)), x=UNFACTORABLE[::2], y=[normal[0, 2]])
    yield from (invalid(x=filling[3, 3], y=normal[4, 2]), invalid(x=normal[3, 4], y=normal[3, 2]))


def _solves(dtype: DType) -> Samples:
    yield from _systems(dtype, pivoting, {"left": [OMITTED, False]})
    yield from (core(x=pivoting[shape], y=normal[4]) for shape in ((4, 4), (3, 4, 4)))
    yield from (core(x=_EXCHANGE, y=normal[3, 2]), invalid(x=_SINGULAR[0], y=normal[2, 1]))


def _solve(x: Array, y: Array, left: bool = True) -> Any:
    return np.linalg.solve(x, y) if left else adjoint(np.linalg.solve(adjoint(x), adjoint(y)))


def _solve_dx(dy: Array, x: Array, y: Array, out: Array, left: bool = True) -> Any:
    if y.ndim == 1:
        dy, out = dy[..., None], out[..., None]
    back = _solve(adjoint(x), dy, left)
    return -back @ adjoint(out) if left else -adjoint(out) @ back


def _solve_dy(dy: Array, x: Array, y: Array, left: bool = True) -> Any:
    return (
        _solve(adjoint(x), dy[..., None])[..., 0] if y.ndim == 1 else _solve(adjoint(x), dy, left)
    )


def _solution_error(x: Array, y: Array, out: Array) -> Any:
    if y.ndim == 1:
        return (amplification(x) * largest(out[..., None]))[..., 0]
    return amplification(x) * largest(out)


def _solve_gradient_error(dy: Array, x: Array, y: Array, out: Array, grad: Array, wrt: str) -> Any:
    if wrt == "y":
        return 2 * _solution_error(x, y, grad)
    dy, out = (dy[..., None], out[..., None]) if y.ndim == 1 else (dy, out)
    terms = np.sqrt(max(out.shape[-2:]))
    return 2 * terms * amplification(x) * largest(np.linalg.inv(x)) * largest(dy) * largest(out)


def _read(x: Array, upper: bool, unitriangular: bool) -> Array:
    """The elements that the op reads, and zero for the rest."""
    return np.triu(x, int(unitriangular)) if upper else np.tril(x, -int(unitriangular))


def _triangle(x: Array, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    x = _read(x, upper, unitriangular) + np.eye(x.shape[-1]) * unitriangular
    return x.swapaxes(-1, -2) if transpose else x


def _triangular_solve(
    x: Array,
    y: Array,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    left: bool = True,
) -> Any:
    return _solve(_triangle(x, upper, transpose, unitriangular), y, left)


def _triangular_dx(
    dy: Array,
    x: Array,
    y: Array,
    out: Array,
    upper: bool,
    transpose: bool,
    unitriangular: bool,
    left: bool,
) -> Any:
    full = _solve_dx(dy, _triangle(x, upper, transpose, unitriangular), y, out, left)
    return _read(full.swapaxes(-1, -2) if transpose else full, upper, unitriangular)


def _torch_triangular(upper: bool, transpose: bool) -> str:
    x, upper = ("x.mT", not upper) if transpose else ("x", upper)
    flags = f"upper={upper}, left=left, unitriangular=unitriangular"
    return f"torch.linalg.solve_triangular({x}, y, {flags})"


def _pinv(
    x: Array, rcond: float = 1e-15, hermitian: bool = False, atol: float | None = None
) -> Any:
    share = np.maximum(rcond, atol / np.linalg.norm(x, 2, (-2, -1))) if atol else rcond
    return np.linalg.pinv(x, share, hermitian)


def pinv_gradient(dy: Array, x: Array, out: Array) -> Any:
    rows, columns = (np.eye(n) for n in x.shape[-2:])
    return (
        -adjoint(out) @ dy @ adjoint(out)
        + (rows - x @ out) @ adjoint(dy) @ out @ adjoint(out)
        + adjoint(out) @ out @ adjoint(dy) @ (columns - out @ x)
    )


def _pinvs(dtype: DType) -> Samples:
    """Backward passes go through singular vectors, which need singular values that lie apart."""
    yield smoke(x=spaced[2, 5, 3])
    for shape in ((4, 4), (3, 5), (2, 1, 2, 3, 2), (1, 1), (4, 1), (1, 4), (0, 3), (0, 3, 2)):
        yield core(x=spaced[shape])
    yield core(x=spaced[4, 3].strided)
    forward = [
        *(broad(x=pivoting[shape]) for shape in ((17, 17), (33, 15), (16, 65), (67, 2, 3))),
        *(core(x=indefinite[shape], hermitian=True) for shape in ((4, 4), (2, 17, 17))),
        *(core(x=ops.const(1)[3, 3], rcond=1e-3, hermitian=flag) for flag in (OMITTED, True)),
        # The threshold is relative to each matrix's own largest singular value.
        core(x=ops.literal([[[1, 0], [0, 2**-12]], [[2**-12, 0], [0, 2**-13]]]), rcond=1e-3),
        core(x=ops.literal([[[4, 0], [0, 0.25]], [[0.125, 0], [0, 0.25]]]), atol=0.1875),
        core(x=spaced[4, 3], rcond=2.0),
        core(x=ops.const(0)[2, 3]),
        *_SCALED,
    ]
    yield from (sample.forward_only for sample in forward)
    yield from odd_calls(dtype, {"x": spaced[4, 3]}, x=UNFACTORABLE, rcond=[-1.0])


_FLAGS = {"upper": [OMITTED, False], "transpose": [OMITTED, True], "unitriangular": [OMITTED, True]}

_solver = partial(
    ops.Op, dtypes=LAPACK, gradient_budget=_GRADIENT, gradient_dtypes=ops.FLOATS_AND_COMPLEX64
)
OPS = ops.with_calls(
    _solver(
        "inverse",
        lambda x: np.linalg.inv(x),
        lambda dtype: [
            *square_matrices(dtype, pivoting),
            *_SCALED,
            core(x=_EXCHANGE),
            *(invalid(x=x) for x in _SINGULAR),
        ],
        budget=_RESULT,
        gradient={"x": lambda dy, out: -adjoint(out) @ dy @ adjoint(out)},
        paddle="paddle.inverse",
        torch="torch.linalg.inv",
        aliases=("inv",),
    ),
    _solver(
        "det",
        lambda x: np.linalg.det(x),
        lambda dtype: [
            *square_matrices(dtype, pivoting),
            *_SCALED,
            *(core(x=x) for x in (_EXCHANGE, *_SINGULAR)),
        ],
        budget=normwise(_det_error),
        gradient={"x": lambda dy, x: dy[..., None, None] * _cofactors(x)},
        onnx="op.Det(x)",
        aliases=("determinant",),
        kernels=("determinant",),
    ),
    ops.Op(
        "slogdet",
        _slogdet,
        lambda dtype: [
            *square_matrices(dtype, pivoting),
            core(x=_EXCHANGE),
            *(core(x=x).forward_only for x in _SINGULAR),
            # The determinant itself is out of range, which is what the op is for.
            *(core(x=pivoting(scale)[40, 40]) for scale in SCALES),
        ],
        dtypes=LAPACK,
        budget=normwise(_slogdet_error),
        gradient={"x": lambda dy, x: dy[1][..., None, None] * adjoint(np.linalg.inv(x))},
        gradient_budget=_GRADIENT,
        torch="torch.stack(tuple(torch.linalg.slogdet(x)))",
        kernels=("slogdet", "slogdet_v2"),
    ),
    _solver(
        "matrix_power",
        lambda x, n: np.linalg.matrix_power(x, n),
        lambda dtype: [
            *square_matrices(dtype, pivoting, {"n": [3, -1, 0, 1, 2, 4, 5, 8, 11, -2, -7]}),
            *(core(x=x, n=n) for x in _SINGULAR[:1] for n in (0, 3)),
            *odd_calls(dtype, {"x": _EXCHANGE}, n=[ops.INT32_MAX]),
            # A hang costs a whole timeout.
            *odd_calls(dtype, {"x": _EXCHANGE}, ops.thorough, n=[-(2**31)]),
            invalid(x=_SINGULAR[0], n=-1),
        ],
        budget=normwise(lambda x, n, out: abs(n) * amplification(x) * largest(out)),
        gradient={"x": _power_gradient},
        gradient_budget=normwise(lambda x, n, grad: 4 * abs(n) * amplification(x) * largest(grad)),
    ),
    _solver(
        "solve",
        _solve,
        _solves,
        budget=normwise(_solution_error),
        gradient={"x": _solve_dx, "y": _solve_dy},
        gradient_budget=normwise(_solve_gradient_error),
    ),
    _solver(
        "triangular_solve",
        _triangular_solve,
        lambda dtype: [
            *_systems(dtype, dominant, _FLAGS),
            *(
                core(x=dominant[2, 4, 4], y=normal[3, 4], left=False, **row)
                for row in ops.pairwise(_FLAGS)
            ),
        ],
        budget=normwise(_solution_error),
        gradient={
            "x": _triangular_dx,
            "y": lambda dy, x, y, upper, transpose, unitriangular, left: _solve_dy(
                dy, _triangle(x, upper, transpose, unitriangular), y, left
            ),
        },
        gradient_budget=normwise(_solve_gradient_error),
        paddle=(
            "paddle.linalg.triangular_solve(x, y, upper=upper, transpose=transpose, "
            "unitriangular=unitriangular)"
        ),
        torch=_torch_triangular,
    ),
    ops.Op(
        "pinv",
        _pinv,
        _pinvs,
        dtypes=LAPACK,
        budget=normwise(lambda x, out: 4 * amplification(x) * largest(out)),
        gradient={"x": pinv_gradient},
        gradient_budget=normwise(
            lambda dy, x, out: 16 * amplification(x) * largest(dy) * largest(out) ** 2
        ),
        paddle="paddle.linalg.pinv(x, rcond=rcond, hermitian=hermitian)",
        torch="torch.linalg.pinv(x, atol=atol, rtol=rcond, hermitian=hermitian)",
    ),
    paddle="paddle.linalg",
    torch="torch.linalg",
    torch_keywords=True,
)
