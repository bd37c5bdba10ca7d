"""The LU factorisation, and the ops that take the factors of an LU, Cholesky or QR one."""

import itertools
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
import scipy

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
from opfarm_ops.families.linalg.decompositions import DEGENERATE, slack
from opfarm_ops.families.linalg.family import UNFACTORABLE, amplification, normwise
from opfarm_ops.families.linalg.matrices import (
    LAPACK,
    adjoint,
    dominant,
    largest,
    pivoting,
    row_swaps,
    triangular,
)
from opfarm_ops.families.odd_calls import odd_calls

_SHAPES = ((4, 4), (5, 3), (2, 3, 5), (1, 1), (2, 1, 2, 3, 3), (0, 3, 3), (17, 17), (33, 16))
# The batches of the matrix and of the right-hand side, its order, and the number of columns.
_SYSTEMS = (
    *(((), (), 4, 1), ((3,), (), 4, 2), ((2, 1), (3,), 3, 2), ((), (), 1, 1)),
    *(((), (2,), 3, 3), ((0,), (0,), 3, 2), ((), (), 17, 33), ((), (), 65, 3)),
)


def _by_tier(arguments: Iterator[dict[str, Any]]) -> Samples:
    for at, each in enumerate(arguments):
        yield (core if at < 3 else broad)(**each)


def _lu(x: Array) -> list[Array]:
    if not x.size:
        return [x, np.zeros((*x.shape[:-2], min(x.shape[-2:])), np.int32)]
    ops.require(x.ndim > 1, "x holds matrices")
    factorise = scipy.linalg.get_lapack_funcs("getrf", [x])
    packed, pivots, _ = zip(*map(factorise, x.reshape(-1, *x.shape[-2:])), strict=True)
    return [np.reshape(packed, x.shape), np.reshape(pivots, (*x.shape[:-2], -1)) + np.int32(1)]


def _lu_unpack(x: Array, pivots: Array) -> list[Array]:
    *batch, rows, columns = x.shape
    rank = min(rows, columns)
    ops.require(pivots.shape == (*batch, rank), "there is a pivot for each step")
    order = np.broadcast_to(np.arange(rows), (*batch, rows)).copy()
    for step in range(rank):
        other = pivots[..., step, None] - 1
        here = order[..., step, None].copy()
        order[..., step] = np.take_along_axis(order, other, -1)[..., 0]
        np.put_along_axis(order, other, here, -1)
    lower = np.tril(x[..., :rank], -1) + np.eye(rows, rank)
    return [np.eye(rows, dtype=x.dtype)[order].mT, lower, np.triu(x[..., :rank, :])]


def _verify_lu(got: list[Array], x: Array) -> Iterator[ops.Claim]:
    """Of two pivots of about one size, either may be chosen."""
    packed, pivots = got
    held = np.clip(pivots, 1 + np.arange(pivots.shape[-1]), x.shape[-2])
    yield ops.Claim("each pivot is a row that is left", pivots, held)
    p, lower, upper = _lu_unpack(packed, held)
    yield ops.Claim("P @ L @ U == x", p @ lower @ upper, x, slack(x) * largest(_lu(x)[0]))
    # LAPACK compares complex numbers by the sum of their parts' sizes.
    sizes, most = np.abs(lower), np.sqrt(1 + np.iscomplexobj(x))
    yield ops.Claim("each pivot is the largest of its column", sizes, np.minimum(sizes, most), 8)


def _squared_up(x: Array, diagonal: float) -> Array:
    order = max(x.shape[-2:])
    square = np.zeros((*x.shape[:-2], order, order), x.dtype) + diagonal * np.eye(order)
    square[..., : x.shape[-2], : x.shape[-1]] = x
    return np.asarray(square)


def _lu_gradient(dy: Array, x: Array, out: list[Array]) -> Any:
    """The factors of a rectangle are part of those of a square that contains it."""
    packed, weights = _squared_up(out[0], 1), _squared_up(dy, 0)
    lower = adjoint(np.tril(packed, -1) + np.eye(packed.shape[-1]))
    upper = adjoint(np.triu(packed))
    inner = np.tril(lower @ np.tril(weights, -1), -1) + np.triu(np.triu(weights) @ upper)
    permuted = np.linalg.inv(lower) @ inner @ np.linalg.inv(upper)
    return _lu_unpack(*out)[0] @ permuted[..., : x.shape[-2], : x.shape[-1]]


def _lus(dtype: DType) -> Samples:
    yield smoke(x=pivoting[2, 5, 5])
    yield from _by_tier({"x": pivoting[shape]} for shape in _SHAPES)
    general = (*(normal[shape] for shape in (*_SHAPES[:3], (65, 65), (67, 2, 2))), *DEGENERATE)
    yield from (broad(x=x).forward_only for x in general)
    yield from (ops.thorough(x=normal[257, 257]).forward_only, invalid(x=normal[3]))
    yield from odd_calls(dtype, {}, x=UNFACTORABLE)


def _packed(shape: ops.Shape, values: ops.Values = normal) -> dict[str, Any]:
    return {"x": values[shape], "pivots": row_swaps(shape[-2])[*shape[:-2], min(shape[-2:])]}


def _lu_systems() -> Samples:
    yield smoke(y=normal[2, 5, 3], **_packed((2, 5, 5), dominant))
    yield from _by_tier(
        {"y": normal[*of_y, n, k], **_packed((*of_x, n, n), dominant), "trans": trans}
        for (of_x, of_y, n, k), trans in zip(_SYSTEMS, itertools.cycle((OMITTED, "T", "C")))
    )
    yield broad(y=normal[3, 2], **_packed((3, 3), dominant), trans="N")
    yield invalid(y=normal[4, 2], **_packed((3, 3), dominant))


def _turned(x: Array, trans: str) -> Array:
    return {"N": x, "T": x.mT, "C": adjoint(x)}[trans]


def _lu_matrix(x: Array, pivots: Array, trans: str) -> Array:
    return _turned(reduce(np.matmul, _lu_unpack(x, pivots)), trans)


def _lu_solve_dy(dy: Array, x: Array, pivots: Array, trans: str) -> Any:
    return np.linalg.solve(adjoint(_lu_matrix(x, pivots, trans)), dy)


def _lu_solve_dx(dy: Array, x: Array, pivots: Array, trans: str, out: Array) -> Any:
    p, lower, upper = _lu_unpack(x, pivots)
    of_product = p.mT @ _turned(-_lu_solve_dy(dy, x, pivots, trans) @ adjoint(out), trans)
    return np.tril(of_product @ adjoint(upper), -1) + np.triu(adjoint(lower) @ of_product)


def _torch_lu_solve(trans: str, dtype: DType) -> str | None:
    call = f"torch.linalg.lu_solve(x, pivots, y, adjoint={trans != 'N'})"
    return None if trans == "T" and dtype in ops.COMPLEX else call


def _gram(factor: Array, upper: bool) -> Any:
    ops.require(factor.shape[-1] == factor.shape[-2], "the factor is square")
    return adjoint(factor) @ factor if upper else factor @ adjoint(factor)


def _through_gram(dgram: Array, factor: Array, upper: bool) -> Any:
    both = dgram + adjoint(dgram)
    return factor @ both if upper else both @ factor


def _factor(shape: ops.Shape, upper: Any) -> dict[str, Any]:
    return {"x": (triangular(True) if upper is True else triangular)[shape], "upper": upper}


def _cholesky_systems() -> Samples:
    yield smoke(y=normal[2, 5, 3], x=triangular[2, 5, 5])
    yield from _by_tier(
        {"y": normal[*of_y, n, k], **_factor((*of_x, n, n), upper)}
        for (of_x, of_y, n, k), upper in zip(_SYSTEMS, itertools.cycle((True, OMITTED)))
    )
    yield invalid(y=normal[4, 2], x=triangular[3, 3])


def _cholesky_factors() -> Samples:
    yield smoke(x=triangular[5, 5])
    shapes = ((4, 4), (1, 1), (3, 3), (2, 3, 3), (17, 17), (65, 65))
    yield from _by_tier(map(_factor, shapes, itertools.cycle((True, OMITTED))))
    yield invalid(x=normal[3, 4])


def _cholesky_solve_dx(dy: Array, x: Array, upper: bool, out: Array) -> Any:
    return _through_gram(-np.linalg.solve(_gram(x, upper), dy) @ adjoint(out), x, upper)


def _cholesky_inverse_dx(dy: Array, x: Array, upper: bool, out: Array) -> Any:
    return _through_gram(-out @ dy @ out, x, upper)


def _is_no_factor(x: Array, upper: bool) -> Any:
    return np.any(np.tril(x, -1) if upper else np.triu(x, 1))


_NO_FACTOR = ops.Convention(
    "a kernel may or may not read the other triangle, which is zero in a factor",
    unspecified=_is_no_factor,
    unspecified_gradient=_is_no_factor,
)


def _one_triangle(gradient: ops.Formula) -> ops.Convention:
    def kept(dy: Array, x: Array, upper: bool, out: Array) -> Any:
        return (np.triu if upper else np.tril)(gradient(dy, x, upper, out))

    return ops.Convention(
        "the other triangle of a factor may count as an input that is zero, or as none",
        also_gradient={"x": kept},
    )


def _reflections(x: Array, tau: Array) -> list[tuple[Array, Array]]:
    """Each Householder vector as a column, and its matrix."""
    rows, columns = x.shape[-2:]
    fits = rows >= columns >= tau.shape[-1] and x.shape[:-2] == tau.shape[:-1]
    ops.require(fits, "x is not wide, and has a column for each tau")
    vectors = np.tril(x, -1) + np.eye(rows, columns)
    each = [(vectors[..., at, None], tau[..., at, None, None]) for at in range(tau.shape[-1])]
    return [(v, np.eye(rows) - scale * v @ adjoint(v)) for v, scale in each]


def _whole_q(x: Array, tau: Array) -> Array:
    identity = np.zeros((*x.shape[:-1], x.shape[-2]), x.dtype) + np.eye(x.shape[-2])
    return reduce(np.matmul, (matrix for _, matrix in _reflections(x, tau)), identity)


def _through_q(dq: Array, x: Array, tau: Array, wrt: str) -> Array:
    dx, dtau, reflections = np.zeros_like(x), np.zeros_like(tau), _reflections(x, tau)
    for at, (v, matrix) in reversed(list(enumerate(reflections))):
        dmatrix, scale = adjoint(_whole_q(x, tau[..., :at])) @ dq, tau[..., at, None, None]
        dtau[..., at] = -(adjoint(v) @ dmatrix @ v)[..., 0, 0]
        dx[..., at] = -((scale.conj() * dmatrix + scale * adjoint(dmatrix)) @ v)[..., 0]
        dq = dq @ adjoint(matrix)
    return dtau if wrt == "tau" else np.tril(dx, -1)


def _householder_gradient(dy: Array, x: Array, tau: Array, wrt: str) -> Array:
    return _through_q(dy @ np.eye(*x.shape[-2:]).T, x, tau, wrt)


def _ormqr(x: Array, tau: Array, y: Array, left: bool = True, transpose: bool = False) -> Any:
    q = adjoint(_whole_q(x, tau)) if transpose else _whole_q(x, tau)
    return q @ y if left else y @ q


def _ormqr_gradient(
    dy: Array, x: Array, tau: Array, y: Array, left: bool, transpose: bool, wrt: str
) -> Any:
    if wrt == "y":
        return _ormqr(x, tau, dy, left, not transpose)
    dq = dy @ adjoint(y) if left else adjoint(y) @ dy
    return _through_q(adjoint(dq) if transpose else dq, x, tau, wrt)


def _reflectors(*shape: int, count: int) -> dict[str, Any]:
    """With these sizes each matrix is well conditioned, as a reflection is."""
    return {"x": ops.uniform(-0.25, 0.25)[shape], "tau": ops.uniform(0.1, 0.4)[*shape[:-2], count]}


def _householders() -> Samples:
    yield smoke(**_reflectors(5, 3, count=3))
    forms = (((4, 4), 4), ((2, 5, 4), 2), ((1, 1), 1), ((2, 1, 3, 2), 2), ((9, 9), 8))
    yield from (broad(**_reflectors(*shape, count=count)) for shape, count in forms)
    yield from (invalid(**_reflectors(3, 4, count=3)), invalid(**_reflectors(4, 2, count=3)))


def _ormqrs() -> Samples:
    """Paddle and torch agree on what Q is only where `x` is square."""
    yield smoke(**_reflectors(4, 4, count=4), y=normal[4, 5])
    for row in ops.pairwise({"left": [OMITTED, False], "transpose": [OMITTED, True]}):
        y = normal[2, 3, 5] if row["left"] else normal[2, 5, 3]
        yield broad(**_reflectors(2, 3, 3, count=3), y=y, **row)
    yield invalid(**_reflectors(3, 3, count=3), y=normal[4, 2])


def _solving(matrix: ops.Formula) -> dict[str, Any]:
    """The budgets of an op that solves with, or inverts, this matrix."""

    def error(out: Array, **given: Any) -> Any:
        return amplification(matrix(**given)) * largest(out)

    def gradient_error(dy: Array, out: Array, grad: Array, **given: Any) -> Any:
        size = np.maximum(largest(grad), largest(dy) * largest(out))
        return 4 * amplification(matrix(**given)) * size

    return {"budget": normwise(error), "gradient_budget": normwise(gradient_error)}


_OF_GRAM = _solving(lambda x, upper, **_: _gram(x, upper))
# Paddle composes these of many small steps, so a program of them is slow to build.
_REFLECTING: dict[str, Any] = {
    "dtypes": (*ops.WIDE_FLOATS, DType.COMPLEX64),
    "legacy": ops.NO_CALL,
    "budget": normwise(lambda x, out: slack(x) * largest(out)),
    "gradient_budget": normwise(
        lambda x, dy, out, wrt: (2 * slack(x) * largest(dy) * np.maximum(largest(out), 1))[
            ..., 0 if wrt == "tau" else slice(None)
        ]
    ),
}

_factor_op = partial(
    ops.Op, dtypes=LAPACK, gradient_dtypes=ops.FLOATS_AND_COMPLEX64, lite=ops.NO_CALL
)
OPS = ops.with_calls(
    _factor_op(
        "lu",
        _lu,
        _lus,
        verify=_verify_lu,
        gradient={"x": _lu_gradient},
        gradient_budget=normwise(lambda x, grad: 4 * amplification(x) * largest(grad)),
        torch="torch.linalg.lu_factor_ex(x)[:2]",
        aliases=("lu_factor",),
    ),
    _factor_op(
        "lu_unpack",
        _lu_unpack,
        lambda: [smoke(**_packed((2, 5, 5))), *_by_tier(map(_packed, _SHAPES))],
        budget=ops.SAME_VALUE,
        gradient={"x": ops.gathered("x")},
        gradient_budget=ops.SAME_VALUE,
        torch="torch.lu_unpack",
    ),
    _factor_op(
        "lu_solve",
        lambda y, x, pivots, trans="N": np.linalg.solve(_lu_matrix(x, pivots, trans), y),
        _lu_systems,
        gradient={"y": _lu_solve_dy, "x": _lu_solve_dx},
        torch=_torch_lu_solve,
        **_solving(lambda x, pivots, trans, **_: _lu_matrix(x, pivots, trans)),
    ),
    _factor_op(
        "cholesky_solve",
        lambda y, x, upper=False: np.linalg.solve(_gram(x, upper), y),
        _cholesky_systems,
        gradient={
            "y": lambda dy, x, upper: np.linalg.solve(_gram(x, upper), dy),
            "x": _cholesky_solve_dx,
        },
        conventions=[_NO_FACTOR, _one_triangle(_cholesky_solve_dx)],
        torch="torch.cholesky_solve",
        **_OF_GRAM,
    ),
    _factor_op(
        "cholesky_inverse",
        lambda x, upper=False: np.linalg.inv(_gram(x, upper)),
        _cholesky_factors,
        gradient={"x": _cholesky_inverse_dx},
        conventions=[
            _NO_FACTOR,
            _one_triangle(_cholesky_inverse_dx),
            ops.refused(
                "Paddle documents one real matrix",
                "paddle",
                lambda x, dtype: x.ndim != 2 or dtype in ops.COMPLEX,
            ),
        ],
        torch="torch.cholesky_inverse",
        kernels=("inverse",),
        **_OF_GRAM,
    ),
    _factor_op(
        "householder_product",
        lambda x, tau: _whole_q(x, tau)[..., : x.shape[-1]],
        _householders,
        gradient=dict.fromkeys(("x", "tau"), _householder_gradient),
        aliases=("orgqr",),
        kernels=("matmul",),
        **_REFLECTING,
    ),
    _factor_op(
        "ormqr",
        _ormqr,
        _ormqrs,
        gradient=dict.fromkeys(("x", "tau", "y"), _ormqr_gradient),
        torch="torch.ormqr",
        kernels=("matmul",),
        **_REFLECTING,
    ),
    paddle="paddle.linalg",
    torch="torch.linalg",
    torch_keywords=True,
)
