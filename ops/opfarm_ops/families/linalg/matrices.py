"""Matrices whose condition is known, and the few operations that references keep needing."""

from math import sqrt
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array

LAPACK = (*ops.WIDE_FLOATS, *ops.COMPLEX)
# Just under, at and over the sizes at which factorisations change to a blocked method.
ORDERS = (1, 2, 3, 4, 8, 15, 16, 17, 33, 65)


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def largest(x: Array) -> Any:
    """The size of each matrix's largest element."""
    return np.abs(x).max(axis=(-2, -1), keepdims=True, initial=0)


def condition(x: Array) -> Any:
    """Of each matrix, leaving out singular values that are zero but for rounding."""
    s = np.linalg.svd(x, compute_uv=False)[..., None, :]
    return largest(s) * largest(np.where(s > 1e-12 * largest(s), 1 / s, 0))


def _on_a_diagonal(draw: ops.Draw, diagonal: Array) -> Array:
    """Beside the diagonal lies noise whose norm stays below a half."""
    rows, columns = draw.shape[-2:]
    spread = 0.2 / sqrt(max(rows, columns))
    on_it = np.resize(np.eye(rows, columns, dtype=bool), draw.size)
    matrices = np.where(on_it, diagonal, draw.between(-spread, spread))
    if draw.dtype in ops.COMPLEX:
        matrices = matrices + 1j * draw.between(-spread, spread)
    return np.asarray(matrices.reshape(draw.shape))


def _mirrored(matrices: Array) -> Array:
    return np.asarray((matrices + adjoint(matrices)) / 2)


@ops.values(None, whole=True)
def dominant(draw: ops.Draw, scale: float = 1) -> Array:
    """Well conditioned, as is either of its triangles."""
    return scale * _on_a_diagonal(draw, draw.between(1, 2) * draw.signs())


@ops.values(None, whole=True)
def pivoting(draw: ops.Draw, scale: float = 1) -> Array:
    """Well conditioned, but elimination has to exchange its rows."""
    return np.asarray(dominant.generate(draw, scale)[..., draw.order(draw.shape[-2]), :])


@ops.values(None, whole=True)
def definite(draw: ops.Draw, scale: float = 1) -> Array:
    """Hermitian and positive definite."""
    return scale * _mirrored(_on_a_diagonal(draw, draw.between(1, 2)))


@ops.values(whole=True)
def indefinite(draw: ops.Draw) -> Array:
    """Hermitian and well conditioned, with eigenvalues of both signs."""
    return _mirrored(dominant.generate(draw))


@ops.values(whole=True)
def spaced(draw: ops.Draw) -> Array:
    """No two singular values or eigenvalues are close, so their vectors have gradients."""
    heights = np.resize(1.0 + draw.order(min(draw.shape[-2:])), draw.shape[-1])
    return _on_a_diagonal(draw, np.resize(heights, draw.size) * draw.signs())


@ops.values(whole=True)
def spaced_hermitian(draw: ops.Draw) -> Array:
    return _mirrored(spaced.generate(draw))


@ops.values(whole=True)
def triangular(draw: ops.Draw, upper: bool = False) -> Array:
    """A Cholesky factor: its diagonal is positive, and its other triangle is zero."""
    return np.asarray((np.triu if upper else np.tril)(definite.generate(draw)))


@ops.values(whole=True)
def of_rank(draw: ops.Draw, rank: int) -> Array:
    """Whole numbers, so the rank is exact in every dtype. Each row repeats one of `rank` rows."""
    rows, columns = draw.shape[-2:]
    noise = draw.integers(-1, 1).reshape(draw.shape)[..., :rank, :]
    independent = noise + 2 * max(rank, 2) * np.eye(rank, columns)
    return np.asarray(independent[..., draw.order(rows) % rank, :])


@ops.values(dtype=ops.DType.INT32)
def row_swaps(draw: ops.Draw, rows: int) -> Array:
    """LAPACK's pivots: step `i` exchanges row `i` with that or a later one, counted from 1."""
    steps = np.resize(np.arange(draw.shape[-1]), draw.size)
    return np.asarray(1 + steps + draw.integers(0, 2**30) % (rows - steps))
