"""Cholesky, QR, singular value and eigenvalue decompositions.

The vectors of the last three are right with either sign, so they are judged by what must hold of
them. Their gradients are taken of the `squared` outputs, which have one value whatever the signs.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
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
    const,
    core,
    invalid,
    normal,
    smoke,
)
from opfarm_ops.families.linalg.family import (
    LARGE,
    SCALES,
    UNFACTORABLE,
    amplification,
    normwise,
    only_for_gradients,
    square_matrices,
)
from opfarm_ops.families.linalg.matrices import (
    LAPACK,
    ORDERS,
    adjoint,
    definite,
    indefinite,
    largest,
    pivoting,
    spaced,
)
from opfarm_ops.families.odd_calls import odd_calls

_IDENTITY = ops.literal([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
DEGENERATE = (const(0)[3, 3], const(1)[4, 4], _IDENTITY, *(pivoting(by)[4, 4] for by in SCALES))


def _cholesky(x: Array, upper: bool = False) -> Any:
    """Of the Hermitian part, since that is the gradient which frameworks give."""
    return np.linalg.cholesky((x + adjoint(x)) / 2, upper=upper)


def _cholesky_gradient(dy: Array, upper: bool, out: Array) -> Any:
    factor, dy = (adjoint(out), adjoint(dy)) if upper else (out, dy)
    inverse = np.linalg.inv(factor)
    return adjoint(inverse) @ _from_lower(adjoint(factor) @ np.tril(dy)) @ inverse / 2


def _from_lower(x: Array) -> Any:
    return np.tril(x) + adjoint(np.tril(x, -1))


def diagonal_matrix(values: Array) -> Any:
    return values[..., None] * np.eye(values.shape[-1])


def slack(x: Array) -> int:
    """In eps, for a product of Householder reflections or of rotations."""
    return 4 * (4 + int(max(x.shape[-2:])))


def spectral_norm(x: Array) -> Any:
    return largest(np.linalg.svd(x, compute_uv=False)[..., None])


def _orthonormal(name: str, columns: Array, x: Array) -> ops.Claim:
    gram = adjoint(columns) @ columns
    return ops.Claim(f"{name} is orthonormal", gram, np.eye(gram.shape[-1]), slack(x))


def rectangles(dtype: DType, attributes: Mapping[str, Sequence[Any]]) -> Samples:
    rows = list(ops.pairwise(attributes))
    cycled = itertools.cycle(rows)
    shape: ops.Shape
    yield smoke(x=normal[2, 5, 3])
    for shape in ((5, 3), (2, 3, 5), (4, 4)):
        yield from (core(x=normal[shape], **row) for row in rows)
    for shape in ((1, 1), (4, 1), (1, 4), (2, 1, 2, 3, 2), (0, 3, 2)):
        yield core(x=normal[shape], **next(cycled))
    for shape in (*zip(ORDERS, ORDERS[::-1], strict=True), (33, 33), (67, 2, 3), (0, 3), (3, 0)):
        yield broad(x=normal[shape], **next(cycled))
    yield from (broad(x=normal[shape]) for shape in ((64, 32), (48, 8, 8), (4096, 2)))
    yield from (ops.thorough(x=normal[shape]) for shape in ((259, 257), *LARGE))
    yield from (core(x=x, **next(cycled)) for x in (*DEGENERATE, normal[2, 4, 3].strided))
    yield from odd_calls(dtype, {}, x=UNFACTORABLE)
    yield invalid(x=normal[3])


def _checked(forward: Samples, shapes: Sequence[ops.Shape]) -> Samples:
    yield from (sample.forward_only for sample in forward)
    for at, shape in enumerate(shapes):
        yield (core if at else smoke)(x=spaced[shape], squared=True).gradient_only
    yield core(x=spaced[shapes[0]].strided, squared=True).gradient_only


_SQUARE = ((2, 4, 4), (3, 3), (1, 1), (2, 1, 2, 2, 2), (9, 9), (0, 3, 3))
_ANY = (*_SQUARE, (5, 3), (2, 3, 5), (4, 1), (1, 4))


def _squaring(factors: Any, squared: bool) -> list[Array]:
    return [each * each if squared else each for each in factors]


def _spelling(call: str) -> ops.Formula:
    return lambda squared: f"[each * each for each in {call}]" if squared else call


def _upstream(dy: list[Array], factors: Any) -> list[Array]:
    """From the squares' gradients to those of the factors."""
    return [2 * weights * each for weights, each in zip(dy, factors, strict=True)]


def _qr(x: Array, mode: Any = "reduced", squared: bool = False) -> Any:
    return np.linalg.qr(x, mode) if mode == "r" else _squaring(np.linalg.qr(x, mode), squared)


def _verify_qr(got: Any, x: Array, mode: str) -> Iterator[ops.Claim]:
    r = got if mode == "r" else got[1]
    yield ops.Claim("R is upper triangular", r, np.triu(r))
    if mode == "r":
        yield ops.Claim(
            "R.H @ R == x.H @ x", adjoint(r) @ r, adjoint(x) @ x, slack(x) * spectral_norm(x) ** 2
        )
    else:
        yield _orthonormal("Q", got[0], x)
        yield ops.Claim("Q @ R == x", got[0] @ r, x, slack(x) * spectral_norm(x))


def _qr_gradient(dy: list[Array], x: Array) -> Array:
    """A wide matrix is a square one, and further columns that only R depends on."""
    q, r = np.linalg.qr(x)
    dq, dr = _upstream(dy, (q, r))
    rank = q.shape[-1]
    dq = dq + x[..., rank:] @ dr[..., rank:].mT
    square, dsquare = r[..., :rank], dr[..., :rank]
    left = (dq + q @ _from_lower(square @ dsquare.mT - dq.mT @ q)) @ np.linalg.inv(square).mT
    return np.concatenate([left, q @ dr[..., rank:]], axis=-1)


def _svd(x: Array, full_matrices: bool = False, squared: bool = False) -> list[Array]:
    return _squaring(np.linalg.svd(x, full_matrices), squared)


def _verify_svd(got: list[Array], x: Array, out: list[Array]) -> Iterator[ops.Claim]:
    u, s, vh = got
    rank, error = s.shape[-1], slack(x) * spectral_norm(x)
    yield ops.Claim("S == the singular values", s, out[1], error[..., 0])
    yield from (_orthonormal("U", u, x), _orthonormal("V", adjoint(vh), x))
    yield ops.Claim(
        "U @ S @ VH == x", u[..., :rank] @ diagonal_matrix(s) @ vh[..., :rank, :], x, error
    )


def over_gaps(values: Array) -> Any:
    """One over `values[j] - values[i]`, and zero on the diagonal."""
    gaps = values[..., None, :] - values[..., None]
    return np.where(np.eye(values.shape[-1], dtype=bool), 0, 1 / gaps)


def _svd_gradient(dy: list[Array], x: Array) -> Any:
    u, s, vh = np.linalg.svd(x, full_matrices=False)
    du, ds, dvh = _upstream(dy, (u, s, vh))
    left, right = u.mT @ du, vh @ dvh.mT
    rotations = (left - left.mT) * s[..., None, :] + s[..., None] * (right - right.mT)
    inside = u @ (rotations * over_gaps(s * s) + diagonal_matrix(ds)) @ vh
    inverse = diagonal_matrix(1 / s)
    return inside + (du - u @ left) @ inverse @ vh + u @ inverse @ (dvh - right.mT @ vh)


def _eigh(x: Array, uplo: Any = "L", squared: bool = False) -> list[Array]:
    """Frameworks spread a gradient over the triangles differently, but agree on `x + x.T`."""
    return _squaring(np.linalg.eigh(x + x.mT if squared else x, uplo), squared)


def _verify_eigh(got: list[Array], x: Array, uplo: str, out: list[Array]) -> Iterator[ops.Claim]:
    values, vectors = got
    x = _from_lower(x if uplo == "L" else adjoint(x))
    x = (x + adjoint(x)) / 2
    error = slack(x) * spectral_norm(x)
    yield ops.Claim("w == the eigenvalues", values, out[0], error[..., 0])
    yield _orthonormal("V", vectors, x)
    yield ops.Claim("x @ V == V @ w", x @ vectors, vectors @ diagonal_matrix(values), error)


def _eigh_gradient(dy: list[Array], x: Array) -> Any:
    w, v = np.linalg.eigh(x + x.mT)
    dw, dv = _upstream(dy, (w, v))
    half = v @ (diagonal_matrix(dw) + v.mT @ dv * over_gaps(w)) @ v.mT
    return half + half.mT


def _eighs(dtype: DType) -> Samples:
    """`normal` is not Hermitian, which shows whether the right triangle is read."""
    yield from square_matrices(dtype, indefinite, {"uplo": [OMITTED, "U"]})
    yield from (core(x=normal[2, 5, 5], uplo=uplo) for uplo in (OMITTED, "L", "U"))
    yield from (core(x=x) for x in DEGENERATE)


def _eigh_spelling(module: str) -> ops.Formula:
    def spelling(squared: bool) -> str:
        operand = f"x + {module}.moveaxis(x, -1, -2)" if squared else "x"
        return str(_spelling(f"{module}.linalg.eigh({operand}, UPLO=uplo)")(squared))

    return spelling


_GRADIENT = normwise(lambda x, grad: 8 * amplification(x) * np.maximum(largest(grad), 1))

_SQUARED = only_for_gradients("squared")

_decomposition = partial(ops.Op, dtypes=LAPACK, gradient_budget=_GRADIENT)
OPS = ops.with_calls(
    _decomposition(
        "cholesky",
        _cholesky,
        lambda dtype: [
            *square_matrices(dtype, definite, {"upper": [OMITTED, True]}),
            *(core(x=definite(scale)[3, 3]) for scale in SCALES),
            invalid(x=ops.literal([[1, 2], [2, 1]])),
            invalid(x=ops.literal([[[1]], [[-1]]])),
        ],
        budget=normwise(lambda x, out: amplification(x) * largest(out) * (out != 0)),
        gradient={"x": _cholesky_gradient},
        gradient_budget=normwise(
            lambda dy, x, out: 4 * amplification(x) * largest(dy) / largest(out)
        ),
    ),
    _decomposition(
        "qr",
        _qr,
        lambda dtype: _checked(rectangles(dtype, {"mode": [OMITTED, "complete", "r"]}), _ANY),
        verify=_verify_qr,
        conventions=[_SQUARED],
        gradient={"x": _qr_gradient},
        gradient_budget=normwise(
            lambda x, grad: 8 * amplification(x[..., : x.shape[-2]]) * np.maximum(largest(grad), 1)
        ),
        paddle=_spelling("paddle.linalg.qr(x, mode=mode)"),
        torch=lambda mode, squared: (
            "torch.linalg.qr(x, 'r')[1]"
            if mode == "r"
            else _spelling("torch.linalg.qr(x, mode)")(squared)
        ),
    ),
    _decomposition(
        "svd",
        _svd,
        lambda dtype: _checked(rectangles(dtype, {"full_matrices": [OMITTED, True]}), _ANY),
        verify=_verify_svd,
        conventions=[_SQUARED],
        gradient={"x": _svd_gradient},
        paddle=_spelling("paddle.linalg.svd(x, full_matrices=full_matrices)"),
        torch=_spelling("torch.linalg.svd(x, full_matrices)"),
    ),
    _decomposition(
        "eigh",
        _eigh,
        lambda dtype: _checked(_eighs(dtype), _SQUARE),
        verify=_verify_eigh,
        conventions=[_SQUARED],
        gradient={"x": _eigh_gradient},
        paddle=_eigh_spelling("paddle"),
        torch=_eigh_spelling("torch"),
    ),
    paddle="paddle.linalg",
    torch="torch.linalg",
    torch_keywords=True,
)
