"""Covariances of variables, and distances between points."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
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

_CENTRED = "the mean is rounded before it is subtracted, and then the products are summed"


def _observations() -> Samples:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[9, 4], rowvar=False), core(x=normal[7]))
    yield from (broad(x=normal[shape]) for shape in ((1, 5), (17, 8), (2, 1025)))
    yield from (broad(x=normal(100, 1)[3, 37]), invalid(x=normal[2, 3, 4]))


def _correlated_observations() -> Samples:
    yield from _observations()
    yield broad(x=ops.literal([[1, 2, 4, 3], [5, 5, 5, 5], [2, -1, 0, 7]])).forward_only


def _weighted_observations() -> Samples:
    yield from _observations()
    counts, shares = ops.integers(1, 4)[9].of(DType.INT64), ops.uniform(0.5, 2)[9]
    options = {
        "ddof": [OMITTED, False],
        "fweights": [OMITTED, counts],
        "aweights": [OMITTED, shares],
    }
    yield from (broad(x=normal[3, 9], **row) for row in ops.pairwise(options))
    yield invalid(x=normal[3, 8], aweights=shares)


def _in_rows(x: Array, rowvar: bool) -> Array:
    ops.require(x.ndim in (1, 2), "x has one axis or two")
    return np.atleast_2d(x if rowvar else x.T)


def _cov(
    x: Array, rowvar: bool = True, ddof: bool = True, fweights: Any = None, aweights: Any = None
) -> Any:
    return np.cov(_in_rows(x, rowvar), ddof=int(ddof), fweights=fweights, aweights=aweights)


def _centred(
    x: Array, rowvar: bool, ddof: bool = True, fweights: Any = None, aweights: Any = None
) -> tuple[Array, Array]:
    """The deviations from the mean, and each observation's factor in the covariance."""
    rows, shares = _in_rows(x, rowvar), 1 if aweights is None else aweights
    weights = np.ones(rows.shape[1]) * (1 if fweights is None else fweights) * shares
    divisor = weights.sum() - ddof * np.sum(weights * shares) / weights.sum()
    return rows - np.average(rows, 1, weights, keepdims=True), weights / divisor


def _as_given(rows: Array, x: Array, rowvar: bool) -> Array:
    return (rows if rowvar else rows.T).reshape(x.shape)


def _cov_gradient(dy: Array, x: Array, rowvar: bool, **weighting: Any) -> Array:
    deviations, factors = _centred(x, rowvar, **weighting)
    dy = np.atleast_2d(dy)
    return _as_given((dy + dy.T) @ deviations * factors, x, rowvar)


def _steps(count: int, dtype: DType) -> Any:
    """In eps: a few roundings, and those of a sum of this many terms."""
    return 3 + np.sqrt(count) * ops.accumulator(dtype) / 2


def _mean_errors(x: Array, rowvar: bool, dtype: DType) -> Any:
    rows = _in_rows(x, rowvar)
    summing = (np.sqrt(rows.shape[1]) + rows.shape[1]) * ops.accumulator(dtype) / 4
    return (2 + summing) * np.abs(rows).mean(1, keepdims=True)


def _cov_error(x: Array, rowvar: bool, dtype: DType, out: Array, **weighting: Any) -> Any:
    """An error in the mean shifts all deviations alike, so it only counts by its square."""
    deviations, factors = _centred(x, rowvar, **weighting)
    steps, means = _steps(len(factors), dtype), _mean_errors(x, rowvar, dtype)
    shift = means * means.T * factors.sum() * ops.FORMATS[dtype].eps
    return (steps * np.abs(deviations * factors) @ np.abs(deviations).T + shift).reshape(out.shape)


def _cov_gradient_error(dy: Array, x: Array, rowvar: bool, dtype: DType, **weighting: Any) -> Any:
    sizes, (deviations, factors) = np.abs(np.atleast_2d(dy)), _centred(x, rowvar, **weighting)
    errors = _steps(len(factors), dtype) * np.abs(deviations) + _mean_errors(x, rowvar, dtype)
    return _as_given((sizes + sizes.T) @ errors * factors, x, rowvar)


def _through_scaling(dy: Array, x: Array, rowvar: bool, out: Array, sign: int = -1) -> Array:
    """From the gradient of the correlations to that of the covariances."""
    dy, variances = np.atleast_2d(dy), np.atleast_2d(_cov(x, rowvar)).diagonal()
    own = np.sum((dy + dy.T) * out, 1) / (2 * variances)
    return np.asarray(dy / np.sqrt(np.outer(variances, variances)) + sign * np.diag(own))


def _corrcoef_error(x: Array, rowvar: bool, dtype: DType, out: Array) -> Any:
    spreads = _in_rows(x, rowvar).std(1, ddof=1)
    scaled = _cov_error(x, rowvar, dtype, out) / np.outer(spreads, spreads).reshape(out.shape)
    return scaled + 4 * np.abs(out)


def _corrcoef_gradient_error(dy: Array, x: Array, rowvar: bool, dtype: DType, out: Array) -> Any:
    sizes = _through_scaling(np.abs(dy), x, rowvar, np.abs(out), sign=1)
    return _cov_gradient_error(sizes, x, rowvar, dtype)


def _is_constant(x: Array, rowvar: bool) -> Any:
    return np.ptp(_in_rows(x, rowvar), axis=1) == 0


def _pairs_with_a_constant(x: Array, rowvar: bool, out: Array) -> Any:
    is_constant = _is_constant(x, rowvar)
    return (is_constant[:, None] | is_constant).reshape(np.shape(out))


_CONSTANT_VARIABLE = ops.Convention(
    "a variable that never changes has no correlation, and rounding decides what 0 / 0 gives",
    unspecified=_pairs_with_a_constant,
    # Each variable's gradient has a term from its correlation with the constant one.
    unspecified_gradient=lambda x, rowvar: _is_constant(x, rowvar).any(),
)

_ORDERS = (1.0, 3.0, 0.5, inf, 0.0)
_BY_PRODUCTS, _DIRECTLY = "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"
_IF_LARGE = f"{_BY_PRODUCTS}_if_necessary"


def _point_sets() -> Samples:
    yield smoke(x=normal[2, 5, 7], y=normal[2, 3, 7])
    yield from (broad(x=normal[4, 6], y=normal[3, 6], p=p) for p in _ORDERS)
    for mode in (_BY_PRODUCTS, _DIRECTLY, _IF_LARGE):
        yield core(x=normal[26, 5], y=normal[3, 5], compute_mode=mode)
    shapes = (((2, 1, 3, 4), (3, 2, 4)), ((2, 1025), (3, 1025)), ((2, 0, 3), (2, 4, 3)))
    yield from (broad(x=normal[x], y=normal[y]) for x, y in (*shapes, ((1, 1), (1, 1))))
    # Products would cancel here.
    yield broad(
        x=normal(100, 1)[26, 5], y=normal(100, 1)[3, 5], compute_mode=_DIRECTLY
    ).forward_only
    yield invalid(x=normal[3, 4], y=normal[3, 5])
    yield invalid(x=normal[3, 4], y=normal[3, 4], p=-1.0)


def _points() -> Samples:
    yield smoke(x=normal[5, 7])
    yield from (broad(x=normal[4, 6], p=p) for p in _ORDERS)
    yield from (core(x=normal[2, 3]), broad(x=normal[33, 17]), invalid(x=normal[2, 3, 4]))


def _differences(x: Array, y: Array) -> Array:
    ops.require(x.shape[-1] == y.shape[-1], "the points have as many coordinates")
    return np.asarray(x[..., None, :] - y[..., None, :, :])


def _cdist(x: Array, y: Array, p: float = 2.0, compute_mode: str = _IF_LARGE) -> Any:
    ops.require(p >= 0, "p is not negative")
    return np.linalg.norm(_differences(x, y), p, axis=-1)


def _difference_gradients(dy: Array, x: Array, y: Array, p: float) -> Array:
    """The gradient of each pair's difference. It is NaN where there is no derivative."""
    differences, lengths = _differences(x, y), _cdist(x, y, p)[..., None]
    shares = np.abs(differences) / lengths
    slopes = 1.0 * (shares == 1) if p == inf else shares ** (p - 1) * bool(p)
    is_kink = (differences == 0) & (p <= 1)
    return np.where(is_kink, np.nan, dy[..., None] * np.sign(differences) * slopes)


def _cancellation(x: Array, y: Array, p: float, compute_mode: str) -> Any:
    """By how much `|x|^2 + |y|^2 - 2 x.y` amplifies a rounding, where that form may be used."""
    is_large = max(x.shape[-2], y.shape[-2]) > 25
    if p != 2 or not (compute_mode == _BY_PRODUCTS or (compute_mode == _IF_LARGE and is_large)):
        return 0
    return (np.sum(x * x, -1)[..., None] + np.sum(y * y, -1)[..., None, :]) / _cdist(x, y) ** 2


def _distance_steps(x: Array, y: Array, p: float, dtype: DType, compute_mode: str) -> Any:
    """A distance's relative error in eps. A root of order `p` divides that of the sum by `p`."""
    summing = np.sqrt(x.shape[-1]) * ops.accumulator(dtype) / 2
    return (2 + summing) * (1 / min(p or 1, 1) + _cancellation(x, y, p, compute_mode))


def _difference_gradient_errors(
    dy: Array, x: Array, y: Array, p: float, dtype: DType, compute_mode: str, padding: float
) -> Array:
    """`padding` is what the backward formula adds to its divisor."""
    lengths = _cdist(x, y, p)
    steps = _distance_steps(x, y, p, dtype, compute_mode) * (max(p, 2) if p < inf else 1)
    if padding and 0 < p < inf:
        steps = steps + 2 * padding / lengths ** (p - 1) / ops.FORMATS[dtype].eps
    errors = np.abs(_difference_gradients(dy, x, y, p)) * np.asarray(steps)[..., None]
    if np.any(_cancellation(x, y, p, compute_mode)):  # x and y are then scaled apart
        errors += 2 * np.abs(dy / lengths)[..., None] * _differences(np.abs(x), -np.abs(y))
    return np.asarray(errors)


def _as_pairs(dy: Array, x: Array) -> Array:
    square = np.zeros((len(x), len(x)))
    square[np.triu_indices(len(x), 1)] = dy
    return square + square.T


def _pdist(x: Array, p: float = 2.0) -> Any:
    ops.require(x.ndim == 2, "x is a matrix")
    return _cdist(x, x, p)[np.triu_indices(len(x), 1)]


def _over_others(by_pair: Array) -> Any:
    return np.where(np.eye(len(by_pair), dtype=bool)[..., None], 0, by_pair).sum(1)


_COVARYING = ops.Budget(scale=_cov_error, reason=_CENTRED)
_DISTANCE = ops.Budget(reason="differences, their powers, a sum and a root are each rounded")


def _cdist_gradient_budget(padding: float) -> ops.Budget:
    def scale(dy: Array, dtype: DType, wrt: str, **given: Any) -> Any:
        errors = _difference_gradient_errors(dy, dtype=dtype, padding=padding, **given)
        return errors.sum(-2 if wrt == "x" else -3)

    return replace(_DISTANCE, scale=scale)


def _pdist_gradient_budget(padding: float) -> ops.Budget:
    def scale(dy: Array, x: Array, p: float, dtype: DType) -> Any:
        return _over_others(
            _difference_gradient_errors(_as_pairs(dy, x), x, x, p, dtype, _DIRECTLY, padding)
        )

    return replace(_DISTANCE, scale=scale)


def _distance_gradient(budget: Callable[[float], ops.Budget]) -> dict[str, Any]:
    padded = ops.Convention(
        "1e-12 is added to the gradient's divisor, which shows only in float64",
        "paddle",
        when=lambda dtype: dtype is DType.FLOAT64,
        gradient_budget=budget(1e-12),
    )
    return {"gradient_budget": budget(0), "conventions": [padded]}


_statistic = partial(ops.Op, lite=ops.NO_CALL)
OPS = ops.with_calls(
    _statistic(
        "cov",
        _cov,
        _weighted_observations,
        budget=_COVARYING,
        gradient={"x": _cov_gradient},
        gradient_budget=replace(_COVARYING, scale=_cov_gradient_error),
        paddle="paddle.linalg.cov",
        torch=lambda rowvar, ddof: (
            f"torch.cov({'x' if rowvar else 'x.t()'}, correction={int(ddof)}, "
            "fweights=fweights, aweights=aweights)"
        ),
        kernels=("matmul", "sum"),
    ),
    _statistic(
        "corrcoef",
        lambda x, rowvar=True: np.corrcoef(_in_rows(x, rowvar)),
        _correlated_observations,
        budget=replace(_COVARYING, scale=_corrcoef_error),
        gradient={
            "x": lambda dy, x, rowvar, out: _cov_gradient(
                _through_scaling(dy, x, rowvar, out), x, rowvar
            )
        },
        gradient_budget=replace(_COVARYING, scale=_corrcoef_gradient_error),
        conventions=[_CONSTANT_VARIABLE],
        paddle="paddle.linalg.corrcoef",
        torch=lambda rowvar: f"torch.corrcoef({'x' if rowvar else 'x.t()'})",
        kernels=("matmul", "sum"),
    ),
    _statistic(
        "cdist",
        _cdist,
        _point_sets,
        budget=replace(
            _DISTANCE,
            scale=lambda x, y, p, dtype, compute_mode, out: (
                out * _distance_steps(x, y, p, dtype, compute_mode)
            ),
        ),
        gradient={
            "x": lambda dy, x, y, p: _difference_gradients(dy, x, y, p).sum(-2),
            "y": lambda dy, x, y, p: -_difference_gradients(dy, x, y, p).sum(-3),
        },
        **_distance_gradient(_cdist_gradient_budget),
        settings=("p",),
        kernels=("p_norm", "matmul"),
    ),
    _statistic(
        "pdist",
        _pdist,
        _points,
        budget=replace(
            _DISTANCE,
            scale=lambda x, p, dtype, out: out * _distance_steps(x, x, p, dtype, _DIRECTLY),
        ),
        gradient={
            "x": lambda dy, x, p: _over_others(_difference_gradients(_as_pairs(dy, x), x, x, p))
        },
        **_distance_gradient(_pdist_gradient_budget),
        settings=("p",),
        torch="F.pdist",
        kernels=("p_norm",),
    ),
)
