"""Sums of products over chosen axes, and chains of matrix products."""

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.linalg.matrices import adjoint


def _chains() -> Samples:
    """The extents decide which product is cheapest to take first."""
    yield smoke(x=[normal[3, 7], normal[7, 9], normal[9, 5]])
    for at, sizes in enumerate(((9, 2, 8, 3), (2, 9, 3, 8), (3, 4, 5), (5, 2, 7, 3, 6, 4))):
        chain = [normal[shape] for shape in pairwise(sizes)]
        first, last = normal[sizes[1]], normal[sizes[-2]]
        yield core(x=chain)
        yield broad(x=[first, *chain[1:]] if at % 2 else [*chain[:-1], last])
        yield broad(x=[first, *chain[1:-1], last])
    yield broad(x=[normal[33, 65], normal[65, 17], normal[17, 64]])
    yield broad(x=[normal[2, 0], normal[0, 3], normal[3, 2]])
    yield invalid(x=[normal[2, 3], normal[4, 5]])


def _multi_dot_gradient(dy: Array, x: list[Array]) -> list[Array]:
    chain = [np.atleast_2d(x[0]), *x[1:-1], x[-1][:, None] if x[-1].ndim == 1 else x[-1]]
    dy, turned = dy.reshape(len(chain[0]), chain[-1].shape[1]), [adjoint(each) for each in chain]
    return [
        reduce(np.matmul, [*turned[:at][::-1], dy, *turned[at + 1 :][::-1]]).reshape(each.shape)
        for at, each in enumerate(x)
    ]


def _sizes(x: list[Array]) -> list[Array]:
    return [np.abs(each) for each in x]


def _chain_budget(magnitudes: ops.Formula) -> ops.Budget:
    """`magnitudes` gives the results for the absolute values of the matrices, and of `dy`."""
    return replace(
        ops.SUMS,
        magnitudes=lambda x, dy=None: magnitudes(x, dy),
        terms=lambda x: sum(each.shape[0] for each in x) + x[-1].shape[-1],
        scale=lambda x, dy=None: [(len(x) - 2) / 2 * each for each in magnitudes(x, dy)],
        reason="each product on the way is rounded to the dtype",
    )


def _paired_axes(x: Array, y: Array, axes: Any) -> tuple[list[int], list[int]]:
    of_x, of_y = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return [range(x.ndim)[at] for at in of_x], [range(y.ndim)[at] for at in of_y]


def _tensordot_gradient(dy: Array, x: Array, y: Array, axes: Any, wrt: str) -> Any:
    of_x, of_y = _paired_axes(x, y, axes)
    x_labels = list(range(x.ndim))
    y_labels = [of_x[of_y.index(at)] if at in of_y else x.ndim + at for at in range(y.ndim)]
    kept = [label for label in (*x_labels, *y_labels) if label not in of_x]
    if wrt == "x":
        return np.einsum(dy, kept, y.conj(), y_labels, x_labels)
    return np.einsum(dy, kept, x.conj(), x_labels, y_labels)


def _tensordots() -> Samples:
    yield smoke(x=normal[3, 5, 7], y=normal[5, 7, 4])
    yield from (core(x=normal[2, 3], y=normal[3, 4, 2], axes=axes) for axes in (0, 1))
    for axes in ([[0], [2]], [[2, 0], [0, 2]], ((1, 0), (1, 2)), [[0, 1, 2], [2, 1, 0]]):
        yield (core if len(axes[0]) == 2 else broad)(
            x=normal[2, 3, 4], y=normal[4, 3, 2], axes=axes
        )
    yield broad(x=normal[3, 3, 3], y=normal[3, 3, 3], axes=[[2, 0], [0, 1]])
    yield from (broad(x=normal[2, *inner], y=normal[*inner, 3]) for inner in ((17, 65), (0, 2)))
    yield invalid(x=normal[2, 3], y=normal[4, 2], axes=1)


def _vecdots() -> Samples:
    yield smoke(x=normal[3, 37], y=normal[3, 37])
    for x, y, axis in (((5,), (5,), OMITTED), ((4, 3), (4, 3), 0), ((2, 1, 5), (3, 5), -1)):
        yield core(x=normal[x], y=normal[y], axis=axis)
    yield from (broad(x=normal[2, n], y=normal[2, n]) for n in (0, 1, 64, 1025))
    yield invalid(x=normal[2, 3], y=normal[2, 4])


def _inners() -> Samples:
    yield smoke(x=normal[3, 37], y=normal[5, 37])
    pairs = (((5,), (5,)), ((2, 3, 4), (4,)), ((2, 4), (3, 2, 4)), ((2, 1), (1, 1)), ((3, 0), (0,)))
    yield from (core(x=normal[x], y=normal[y]) for x, y in pairs)
    yield from (broad(x=normal[2, 1025], y=normal[3, 1025]), invalid(x=normal[2, 3], y=normal[4]))


def _batched_sums() -> Samples:
    operands = {"x": normal[2, 5, 7], "y": normal[2, 7, 3]}
    yield smoke(input=normal[2, 5, 3], **operands)
    yield broad(input=normal[5, 3], **operands)
    forms = (((2, 5, 3), 0.5, -2.0), ((1, 5, 1), OMITTED, 0.25), ((2, 1, 3), 0.0, OMITTED))
    yield from (core(input=normal[shape], **operands, beta=b, alpha=a) for shape, b, a in forms)
    for batch, m, k, n in ((1, 1, 1, 1), (3, 17, 65, 33), (2, 3, 0, 2), (67, 2, 3, 2)):
        yield broad(input=normal[batch, m, n], x=normal[batch, m, k], y=normal[batch, k, n])
    yield invalid(input=normal[2, 5, 3], x=normal[2, 5, 7], y=normal[2, 6, 3])


def _baddbmm(input: Array, x: Array, y: Array, beta: float = 1.0, alpha: float = 1.0) -> Any:
    return beta * input + alpha * (x @ y)


_DTYPES = ops.FLOATS_AND_COMPLEX64
_contraction = partial(
    ops.Op, dtypes=_DTYPES, gradient_dtypes=_DTYPES, budget=ops.SUMS, lite=ops.NO_CALL
)
OPS = ops.with_calls(
    _contraction(
        "multi_dot",
        lambda x: np.asarray(reduce(np.matmul, x)),
        _chains,
        budget=_chain_budget(lambda x, dy: [reduce(np.matmul, _sizes(x))]),
        gradient={"x": _multi_dot_gradient},
        gradient_budget=_chain_budget(lambda x, dy: _multi_dot_gradient(np.abs(dy), _sizes(x))),
        paddle="paddle.linalg.multi_dot",
        torch="torch.linalg.multi_dot",
    ),
    _contraction(
        "tensordot",
        lambda x, y, axes=2: np.tensordot(x, y, axes),
        _tensordots,
        gradient=dict.fromkeys("xy", _tensordot_gradient),
        kernels=("matmul",),
    ),
    _contraction(
        "vecdot",
        lambda x, y, axis=-1: np.sum(x.conj() * y, axis),
        _vecdots,
        gradient={
            "x": lambda dy, y, axis: np.expand_dims(dy, axis).conj() * y,
            "y": lambda dy, x, axis: np.expand_dims(dy, axis) * x,
        },
        paddle="paddle.linalg.vecdot",
        torch="torch.linalg.vecdot(x, y, dim=axis)",
        kernels=("multiply", "sum"),
    ),
    _contraction(
        "inner",
        lambda x, y: np.inner(x, y),
        _inners,
        gradient=dict.fromkeys(
            "xy", lambda dy, x, y, wrt: _tensordot_gradient(dy, x, y, ([-1], [-1]), wrt)
        ),
        kernels=("matmul",),
    ),
    _contraction(
        "baddbmm",
        _baddbmm,
        _batched_sums,
        budget=replace(
            ops.SUMS,
            magnitudes=lambda input, x, y, beta, alpha: _baddbmm(
                np.abs(input), np.abs(x), np.abs(y), abs(beta), abs(alpha)
            ),
            terms=lambda x: x.shape[-1] + 1,
        ),
        gradient={
            "input": lambda dy, beta: beta * dy,
            "x": lambda dy, y, alpha: alpha * dy @ adjoint(y),
            "y": lambda dy, x, alpha: alpha * adjoint(x) @ dy,
        },
        torch="torch.baddbmm(input, x, y, beta=beta, alpha=alpha)",
    ),
)
