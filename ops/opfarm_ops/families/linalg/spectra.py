"""Eigenvalues and singular values, and what follows from them: ranks, conditions and fits."""

import itertools
from collections.abc import Iterator
from functools import partial
from math import inf
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import (
    Array,
    DType,
    Samples,
    broad,
    core,
    invalid,
    normal,
    smoke,
)
from opfarm_ops.families.linalg.decompositions import (
    DEGENERATE,
    diagonal_matrix,
    over_gaps,
    rectangles,
    slack,
    spectral_norm,
)
from opfarm_ops.families.linalg.family import (
    SCALES,
    UNFACTORABLE,
    amplification,
    normwise,
    only_for_gradients,
)
from opfarm_ops.families.linalg.matrices import (
    LAPACK,
    adjoint,
    condition,
    largest,
    of_rank,
    pivoting,
    spaced,
    spaced_hermitian,
)
from opfarm_ops.families.linalg.solvers import pinv_gradient
from opfarm_ops.families.odd_calls import odd_calls

_SQUARES = ((3, 3), (1, 1), (2, 1, 2, 2, 2), (0, 3, 3), (9, 9))
_ROTATION = ops.literal([[0, -1], [1, 0]])


def _squares(values: ops.Values, **more: Any) -> Samples:
    yield smoke(x=values[2, 5, 5], **more)
    yield from ((core if at < 3 else broad)(x=values[n], **more) for at, n in enumerate(_SQUARES))


def _eigs(dtype: DType) -> Samples:
    larger = (normal[shape] for shape in ((17, 17), (33, 33), (67, 2, 2)))
    others = (broad(x=x) for x in (*larger, _ROTATION, *DEGENERATE))
    yield from (each.forward_only for each in (*_squares(normal), *others))
    yield from (each.gradient_only for each in _squares(spaced, unordered=True))
    yield from (invalid(x=normal[3, 4]), invalid(x=normal[3]))
    yield from odd_calls(dtype, {}, x=UNFACTORABLE)


def _eig(x: Array, unordered: bool = False) -> list[Array]:
    """`unordered` gives what depends neither on the order of the pairs nor on a vector's phase."""
    w, v = (each.astype(np.complex128) for each in np.linalg.eig(x))
    if unordered:
        return [np.sum(w * w, -1), np.sum(np.abs(v) ** 2 * w.real[..., None, :], -1)]
    return [w, v]


def _verify_eigenvalues(w: Array, x: Array) -> Iterator[ops.Claim]:
    """By Bauer and Fike, an eigenvalue moves by at most the condition of the vectors."""
    right, vectors = _eig(x)
    for at in np.ndindex(w.shape[:-1]):
        distances = np.nan_to_num(np.abs(w[at][:, None] - right[at]) ** 2, posinf=1e300)
        right[at] = right[at][scipy.optimize.linear_sum_assignment(distances)[1]]
    error = slack(x) * spectral_norm(x) * condition(vectors)
    yield ops.Claim("w == the eigenvalues", w, right, error[..., 0])


def _verify_eig(got: list[Array], x: Array) -> Iterator[ops.Claim]:
    w, v = got
    yield from _verify_eigenvalues(w, x)
    yield ops.Claim("V has unit columns", np.linalg.norm(v, axis=-2), np.ones(w.shape), slack(x))
    yield ops.Claim("x @ V == V @ w", x @ v, v * w[..., None, :], slack(x) * spectral_norm(x))


def _eig_gradient(dy: Any, x: Array) -> Any:
    w, v = _eig(x)
    dsquares, dmixed = dy if isinstance(dy, list) else (dy, np.zeros(w.shape))
    dw = 2 * dsquares[..., None] * w.conj() + np.sum(np.abs(v) ** 2 * dmixed[..., None], -2)
    turned = adjoint(v) @ (2 * v * dmixed[..., None] * w.real[..., None, :])
    turned -= adjoint(v) @ v * turned.diagonal(0, -2, -1).real[..., None, :]
    inner = diagonal_matrix(dw) + turned * over_gaps(w).conj()
    return np.linalg.solve(adjoint(v), inner @ adjoint(v))


def _eig_spelling(module: str) -> ops.Formula:
    mixed = f"(v.abs() ** 2 * {module}.real(w).unsqueeze(-2)).sum(-1)"
    call = f"{module}.linalg.eig(x)"
    return lambda unordered: (
        f"(lambda w, v: [(w * w).sum(-1), {mixed}])(*{call})" if unordered else call
    )


def _eigvals_spelling(module: str) -> ops.Formula:
    call = f"{module}.linalg.eigvals(x)"
    return lambda unordered: f"(lambda w: (w * w).sum(-1))({call})" if unordered else call


def _hermitians(dtype: DType) -> Samples:
    """`normal` is not Hermitian, which shows whether the right triangle is read."""
    yield from _squares(spaced_hermitian)
    yield core(x=spaced_hermitian[4, 4], uplo="U")
    for n, uplo in zip((5, 5, 17, 33, 65), itertools.cycle(("L", "U"))):
        yield broad(x=normal[n, n], uplo=uplo).forward_only
    yield from (broad(x=x).forward_only for x in DEGENERATE)
    yield from (invalid(x=normal[3, 4]), *odd_calls(dtype, {}, x=UNFACTORABLE))


def _eigvalsh_gradient(dy: Array, x: Array, uplo: Any) -> Any:
    v = np.linalg.eigh(x, uplo)[1]
    return v @ diagonal_matrix(dy) @ adjoint(v)


def _any_matrices(dtype: DType) -> Samples:
    yield from (each.forward_only for each in rectangles(dtype, {}))
    others = (core(x=spaced[5, 3]), broad(x=spaced[2, 3, 5]))
    yield from (each.gradient_only for each in (*_squares(spaced), *others))


def _svdvals_gradient(dy: Array, x: Array) -> Any:
    u, _, vh = np.linalg.svd(x, full_matrices=False)
    return u @ diagonal_matrix(dy) @ vh


def _ranks(dtype: DType) -> Samples:
    """No singular value lies near its threshold, where either count would be right."""
    graded = ops.literal([[[8, 0], [0, 0.25]], [[0.5, 0], [0, 0.125]]])
    yield smoke(x=pivoting[2, 5, 3])
    yield from (core(x=x) for x in (ops.const(0)[3, 3], pivoting[1, 1], pivoting[0, 3, 3]))
    yield from (broad(x=pivoting(scale)[3, 4]) for scale in SCALES)
    for shape, rank in (((4, 4), 2), ((2, 3, 5), 1), ((2, 1, 6, 4), 3), ((33, 17), 9)):
        yield from (broad(x=of_rank(rank)[shape], **{name: 0.01}) for name in ("tol", "rtol"))
    yield from (core(x=graded, **{name: 0.1875}) for name in ("tol", "atol", "rtol"))
    yield core(x=graded, atol=0.1875, rtol=0.0625)
    yield core(x=graded, tol=ops.literal([1, 0.0625], ops.real_of(dtype)))
    yield core(x=spaced_hermitian[2, 4, 4], hermitian=True)
    yield core(x=spaced_hermitian[2, 4, 4], hermitian=True, tol=2.5)
    yield from (invalid(x=normal[3, 4], hermitian=True), *odd_calls(dtype, {}, x=UNFACTORABLE))


def _matrix_rank(
    x: Array, tol: Any = None, hermitian: bool = False, atol: Any = None, rtol: Any = None
) -> Any:
    s = np.linalg.svd(x, compute_uv=False, hermitian=hermitian)
    absolute = np.asarray(next((each for each in (tol, atol) if each is not None), 0))
    threshold = np.maximum(absolute[..., None], (rtol or 1e-12) * s[..., :1])
    return np.sum(s > threshold, -1, np.int64)


def _torch_rank(tol: Any) -> str:
    limits = "atol=atol, rtol=rtol" if tol is None else "atol=tol"
    return f"torch.linalg.matrix_rank(x, {limits}, hermitian=hermitian)"


def _conds() -> Samples:
    yield smoke(x=spaced[2, 5, 5])
    for at, p in enumerate((2, -2, "fro", "nuc", 1, -1, inf, -inf)):
        yield (broad if at % 2 else core)(x=spaced[(2, 4, 4) if at % 3 else (3, 3)], p=p)
        yield broad(x=pivoting[17, 17], p=p).forward_only
    yield from (broad(x=spaced[shape]) for shape in ((5, 3), (2, 3, 5), (1, 1)))
    yield from (invalid(x=spaced[3, 4], p=1), invalid(x=spaced[3, 3], p=3), invalid(x=normal[3]))


def _norm_gradient(x: Array, p: Any) -> Any:
    if p == "fro":
        return x / np.linalg.norm(x, axis=(-2, -1), keepdims=True)
    if p in (2, -2, "nuc"):
        rank = min(x.shape[-2:])
        chosen = np.ones(rank) if p == "nuc" else np.eye(rank)[0 if p > 0 else -1]
        return _svdvals_gradient(chosen, x)
    sums = np.abs(x).sum(-2 if abs(p) == 1 else -1, keepdims=True)
    return np.sign(x) * (sums == (np.max if p > 0 else np.min)(sums, (-2, -1), keepdims=True))


def _cond_gradient(dy: Array, x: Array, p: Any) -> Any:
    """The condition is the norm of `x` times that of its inverse."""
    p, inverse = p or 2, np.linalg.pinv(x)
    of_x, of_inverse = (np.linalg.norm(each, p, (-2, -1), keepdims=True) for each in (x, inverse))
    through = adjoint(inverse) @ _norm_gradient(inverse, p) @ adjoint(inverse)
    return dy[..., None, None] * (of_inverse * _norm_gradient(x, p) - of_x * through)


def _exponents() -> Samples:
    """The norm chooses the degree of the approximation, and the number of squarings."""
    yield smoke(x=normal(0, 0.5)[2, 5, 5])
    yield from (broad(x=normal(0, 0.5)[shape]) for shape in _SQUARES)
    yield from (broad(x=normal(0, 2.0**power)[2, 4, 4]) for power in (-12, -8, -5, -3, -2, 0, 1))
    yield from (broad(x=x) for x in (ops.const(0)[3, 3], _ROTATION, normal(0, 0.125)[33, 33]))
    yield broad(x=ops.literal([[[0.001, 0], [0.002, 0]], [[-9, 4], [1, -7]]]))
    # An eigenvalue as large as the norm is the hardest input for the approximation.
    yield from (broad(x=ops.literal([[size, 0], [0.125, 1]])) for size in (1.75, 3.5, 7.5, 10.5))
    yield invalid(x=normal[3, 4])


def _expm(x: Array) -> Any:
    """Taylor's series and squarings, in extended precision. scipy's is off by up to 1,000 ULP."""
    ops.require(x.ndim > 1 and x.shape[-1] == x.shape[-2], "the matrices are square")
    squarings = max(int(np.frexp(np.abs(x).sum(-1).max(initial=0))[1]), 0) + 2
    small = x.astype(np.result_type(x, np.longdouble)) / 2.0**squarings
    power = identity = np.eye(x.shape[-1])
    for term in range(15, 0, -1):
        power = identity + small @ power / term
    for _ in range(squarings):
        power = power @ power
    return power.astype(x.dtype)


def _expm_gradient(dy: Array, x: Array) -> Any:
    """The exponential of this block matrix holds the derivative in the direction `dy`."""
    order, turned = x.shape[-1], adjoint(x)
    return _expm(np.block([[turned, dy], [0 * dy, turned]]))[..., :order, order:]


def _expm_error(x: Array, result: Array) -> Any:
    return slack(x) * (1 + spectral_norm(x)) * largest(result)


def _fits() -> Samples:
    yield smoke(x=spaced[2, 5, 3], y=normal[2, 5, 2])
    shapes = ((6, 3), (2, 3, 5), (4, 4))
    for at, driver in enumerate(("gels", "gelsy", "gelsd", "gelss")):
        for nth, shape in enumerate(shapes):
            sample = (core if nth == at % 3 else broad)(
                x=spaced[shape], y=normal[*shape[:-1], 2], driver=driver
            )
            yield sample.forward_only if driver in _BY_SVD else sample
    for driver in ("gelsy", *_BY_SVD):
        yield broad(x=of_rank(2)[5, 4], y=normal[5, 3], rcond=0.01, driver=driver).forward_only
    for rows, columns in ((1, 1), (33, 17), (16, 65)):
        yield broad(x=pivoting[rows, columns], y=normal[rows, 5]).forward_only
    yield invalid(x=spaced[4, 3], y=normal[5, 2])


# These drivers give the residuals, the rank and the singular values too.
_BY_SVD = ("gelsd", "gelss")


def _lstsq(x: Array, y: Array, rcond: float | None = None, driver: str | None = None) -> Any:
    solution = np.linalg.pinv(x, rcond or 1e-12) @ y
    if driver not in _BY_SVD:
        return solution
    rank = _matrix_rank(x, rtol=rcond)
    is_overdetermined = x.shape[-2] > x.shape[-1] and np.all(rank == x.shape[-1])
    residuals = np.sum(np.abs(x @ solution - y) ** 2, -2) if is_overdetermined else np.zeros(0)
    return [solution, residuals, rank, np.linalg.svd(x, compute_uv=False)]


def _lstsq_error(x: Array, y: Array, out: Any) -> Any:
    """With a residual, the condition counts twice."""
    solution = amplification(x) * condition(x) * largest(np.linalg.pinv(x, 1e-12)) * largest(y)
    if not isinstance(out, list):
        return solution
    residuals = (slack(x) * np.sum(np.abs(y) ** 2, -2)) if out[1].size else 0
    return [solution, residuals, 0, (slack(x) * spectral_norm(x))[..., 0]]


def _lstsq_spelling(module: str) -> ops.Formula:
    call = f"{module}.linalg.lstsq(x, y, rcond=rcond, driver=driver)"
    return lambda driver: call if driver in _BY_SVD else f"{call}[0]"


def _no_gradient_in_paddle(reason: str) -> ops.Convention:
    return ops.refused(reason, "paddle", lambda wrt: wrt)


_UNORDERED = only_for_gradients("unordered")
_REAL_IN_PADDLE = ops.refused(
    "Paddle documents float32 and float64 only", "paddle", lambda dtype: dtype in ops.COMPLEX
)
_VALUES = normwise(lambda x: (slack(x) * spectral_norm(x))[..., 0])
# The gradient's vectors turn by the error over the gap between two values, and that is about 1.
_BY_VECTORS = normwise(lambda x, grad: 2 * slack(x) * spectral_norm(x) * largest(grad))

_spectral = partial(
    ops.Op, dtypes=LAPACK, gradient_dtypes=ops.FLOATS_AND_COMPLEX64, lite=ops.NO_CALL
)
OPS = ops.with_calls(
    _spectral(
        "eig",
        _eig,
        _eigs,
        verify=_verify_eig,
        gradient={"x": _eig_gradient},
        gradient_budget=_BY_VECTORS,
        conventions=[_UNORDERED],
        paddle=_eig_spelling("paddle"),
        torch=_eig_spelling("torch"),
    ),
    _spectral(
        "eigvals",
        lambda x, unordered=False: _eig(x, unordered)[0],
        _eigs,
        verify=lambda got, x: _verify_eigenvalues(got, x),
        gradient={"x": _eig_gradient},
        gradient_budget=_BY_VECTORS,
        conventions=[
            _UNORDERED,
            _no_gradient_in_paddle("Paddle documents that it has no gradient"),
        ],
        paddle=_eigvals_spelling("paddle"),
        torch=_eigvals_spelling("torch"),
    ),
    _spectral(
        "eigvalsh",
        lambda x, uplo="L": np.linalg.eigvalsh(x, uplo),
        _hermitians,
        budget=_VALUES,
        gradient={"x": _eigvalsh_gradient},
        gradient_budget=_BY_VECTORS,
        paddle="paddle.linalg.eigvalsh(x, UPLO=uplo)",
        torch="torch.linalg.eigvalsh(x, UPLO=uplo)",
    ),
    _spectral(
        "svdvals",
        lambda x: np.linalg.svd(x, compute_uv=False),
        _any_matrices,
        budget=_VALUES,
        gradient={"x": _svdvals_gradient},
        gradient_budget=_BY_VECTORS,
    ),
    _spectral(
        "matrix_rank",
        _matrix_rank,
        _ranks,
        torch=_torch_rank,
        kernels=("matrix_rank", "matrix_rank_tol", "matrix_rank_atol_rtol"),
    ),
    _spectral(
        "cond",
        lambda x, p=None: np.linalg.cond(x, p),
        _conds,
        budget=normwise(lambda x, out: 2 * amplification(x)[..., 0, 0] * out),
        gradient={"x": _cond_gradient},
        gradient_budget=normwise(
            lambda x, dy, out: 8 * amplification(x) * np.abs(dy * out)[..., None, None]
        ),
        conventions=[_REAL_IN_PADDLE],
        kernels=("svd", "inverse"),
    ),
    _spectral(
        "matrix_exp",
        _expm,
        _exponents,
        budget=normwise(lambda x, out: _expm_error(x, out)),
        gradient={"x": _expm_gradient},
        gradient_budget=normwise(lambda x, grad: 2 * _expm_error(x, grad)),
        conventions=[_REAL_IN_PADDLE],
        legacy=ops.NO_CALL,
        kernels=("matmul", "solve"),
    ),
    _spectral(
        "lstsq",
        _lstsq,
        _fits,
        budget=normwise(_lstsq_error),
        gradient={
            "x": lambda dy, x, y: pinv_gradient(dy @ adjoint(y), x, np.linalg.pinv(x)),
            "y": lambda dy, x: adjoint(np.linalg.pinv(x)) @ dy,
        },
        gradient_budget=normwise(
            lambda x, grad: 4 * amplification(x) * condition(x) * largest(grad)
        ),
        conventions=[
            _REAL_IN_PADDLE,
            _no_gradient_in_paddle("Paddle's operator has no backward pass"),
            ops.Convention(
                "Paddle gives the rank as int32",
                "paddle",
                when=lambda driver: driver in _BY_SVD,
                result=(None, None, DType.INT32, None),
            ),
        ],
        paddle=_lstsq_spelling("paddle"),
        torch=_lstsq_spelling("torch"),
    ),
    paddle="paddle.linalg",
    torch="torch.linalg",
    torch_keywords=True,
)
