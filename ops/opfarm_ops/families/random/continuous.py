"""Generators of real numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from opfarm_ops.authoring import (
    FORMATS,
    MILLION,
    NUMPY,
    Array,
    DType,
    Samples,
    Target,
    Tensor,
    Trial,
    broad,
    const,
    core,
    normal,
    refused,
    require,
    round_to,
    selects,
    smoke,
    widen,
)
from opfarm_ops.families.random.claims import (
    OUT_OF_RANGE,
    Statistics,
    Trials,
    always,
    distributed,
    independent_draws,
    reproducible,
    within,
)
from opfarm_ops.families.random.declaring import (
    MEDIUM,
    OWN_SEED,
    SHAPES,
    SHORT_LENGTHS,
    costly,
    random_op,
)
from opfarm_ops.families.random.distributions import (
    SOURCE_ERROR,
    Distribution,
    continuous,
)

REACHES_THE_BOUND = "gives the excluded upper bound"
# A right generator passes these with a chance of 1e-50. One that puts float32's least number in
# the place of a uniform 0 stays within them too.
_MOST_DEVIATIONS, _MOST_MEANS = 15, 115
# The numbers of the old IR's `VarType`.
_VAR_TYPES = {DType.FLOAT16: 4, DType.FLOAT32: 5, DType.FLOAT64: 6, DType.BFLOAT16: 22}
_PLACE = "paddle.framework._current_expected_place()"


def _samples(dtype: DType, usual: dict[str, Any], *others: dict[str, Any]) -> Samples:
    """The first of `others` has no values near 0, where a block that is left out would be."""
    yield smoke(shape=[3, 2731], **others[0])
    yield from (core(shape=list(shape), **usual) for shape in SHAPES)
    yield from (broad(shape=[length], **others[0]) for length in SHORT_LENGTHS)
    yield core(shape=[4096], **usual, seed=OWN_SEED)
    yield from (broad(shape=[MEDIUM], **each) for each in others[1:])
    yield core(shape=[64, 1024], **usual)
    yield costly(dtype)(shape=[MILLION], **usual)


def _rounded_range(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """An end that the dtype or a float32 attribute does not hold may be rounded outwards."""
    ends = [widen(round_to([low, high], each)) for each in (dtype, DType.FLOAT32, DType.FLOAT64)]
    return float(np.min(ends)), float(np.max(ends))


def _diagonal(shape: list[int], diag_num: int, diag_step: int) -> Array:
    marked = np.zeros(shape, bool)
    marked.reshape(-1)[np.arange(diag_num) * (diag_step + 1)] = True
    return marked


def _uniform(
    rng: Generator,
    dtype: DType,
    shape: list[int],
    min: float,
    max: float,
    seed: int = 0,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> Array:
    require(min < max and diag_num >= 0 and diag_step >= 0, "min < max, and no count is negative")
    drawn, bound = round_to(rng.uniform(min, max, shape), dtype), round_to(max, dtype)
    drawn = np.where(drawn < bound, drawn, np.nextafter(bound, NUMPY[dtype].type(-np.inf)))
    return np.where(_diagonal(shape, diag_num, diag_step), diag_val, widen(drawn))


def _uniform_samples(dtype: DType) -> Samples:
    ranges = (0.0, 1.0), (2.0, 5.0), (-1.0, 1.0), (-96.0, -0.5), (-0.03125, 0.015625)
    yield from _samples(dtype, *({"min": low, "max": high} for low, high in ranges))
    yield core(shape=[64, 65], min=2.0, max=5.0, diag_num=64, diag_step=65, diag_val=-1.5)


def _uniform_statistics(
    trials: Trials, dtype: DType, target: Target, min: float, max: float, **call: Any
) -> Statistics:
    part, names = "{y}", {}
    if call["diag_num"]:
        diagonal = _diagonal(call["shape"], call["diag_num"], call["diag_step"])
        part, names = "{y}[~diagonal]", {"diagonal": diagonal}
        value = float(round_to(call["diag_val"], dtype))
        holds, rule = f"~diagonal | ({{y}} == {value})", f", not {value}"
        yield from always("wrong values", holds, trials, "{y}", rule, **names)
    low, high = _rounded_range(min, max, dtype)
    holds = f"({low} <= {part}) & ({part} <= {high})"
    yield from always(OUT_OF_RANGE, holds, trials, part, f", not from {low} to {high}", **names)
    yield from reproducible(trials)
    width, size = max - min, np.abs([min, max]).max()
    distribution = continuous(
        lambda at: (at - min) / width, lambda level: min + level * width, lambda _: size, dtype
    )
    yield from independent_draws(distribution, trials, part, **names)
    if not selects("onnxruntime", target):  # ONNX does not say that the bound is excluded.
        # Arithmetic in float32 may still round up to it, as C++'s own generator does.
        rarely = SOURCE_ERROR + FORMATS[DType.FLOAT32].eps * size / width
        cuts = np.array([-np.inf, np.nextafter(high, -np.inf), np.inf])
        below = Distribution(cuts, np.array([[0, 1 - rarely, 1]]), np.array([[0.0, 1, 1]]))
        statistic = distributed(below, trials, part, **names)
        counted = f"np.count_nonzero({part.format(y=Trial.FIRST)} == {high})"
        yield replace(
            statistic,
            cause=REACHES_THE_BOUND,
            describe=lambda evaluate, _: f"{evaluate(counted):,} values of one call are {high}",
        )


def _uniform_operator(dtype: DType) -> str:
    return (
        "legacy('uniform_random', {}, shape=shape, min=min, max=max, seed=seed, diag_num=diag_num,"
        f" diag_step=diag_step, diag_val=diag_val, dtype={_VAR_TYPES[dtype]})"
    )


def _gaussian(
    rng: Generator, shape: list[int], mean: float = 0.0, std: float = 1.0, seed: int = 0
) -> Array:
    require(std > 0, "std is positive")
    return np.asarray(rng.normal(mean, std, shape))


def _gaussian_samples(dtype: DType) -> Samples:
    moments = (8.0, 0.5), (0.0, 0.015625), (-3.0, 24.0)
    return _samples(dtype, {}, *({"mean": mean, "std": std} for mean, std in moments))


def _gaussian_statistics(trials: Trials, dtype: DType, mean: float, std: float) -> Statistics:
    farthest = _MOST_DEVIATIONS * std
    yield from within(*_rounded_range(mean - farthest, mean + farthest, dtype), trials)
    yield from reproducible(trials)
    distribution = continuous(
        lambda at: ndtr((at - mean) / std),
        lambda level: mean + std * ndtri(level),
        lambda at: np.abs(at - mean) + abs(mean),
        dtype,
    )
    yield from independent_draws(distribution, trials)


def _truncated(
    rng: Generator, shape: list[int], mean: float, std: float, a: float, b: float, seed: int = 0
) -> Array:
    require(std > 0 and a < b, "std is positive, and a < b")
    require(a - 2 * std <= mean <= b + 2 * std, "the mean is within 2 std of the range")
    levels = rng.uniform(ndtr((a - mean) / std), ndtr((b - mean) / std), shape)
    return np.asarray(np.clip(mean + std * ndtri(levels), a, b))


def _truncated_samples(dtype: DType) -> Samples:
    rows = (0.0, 1.0, -2.0, 2.0), (8.0, 0.5, 7.0, 9.0), (1.0, 2.0, 0.5, 6.0), (0.0, 1.0, 1.0, 3.0)
    rows_of_attributes = (dict(zip(("mean", "std", "a", "b"), row, strict=True)) for row in rows)
    yield from _samples(dtype, *rows_of_attributes)
    yield broad(shape=[MEDIUM], mean=0.0, std=0.015625, a=-2.0, b=2.0)  # as transformers use it


def _truncated_statistics(
    trials: Trials, dtype: DType, mean: float, std: float, a: float, b: float
) -> Statistics:
    yield from within(*_rounded_range(a, b, dtype), trials)
    yield from reproducible(trials)
    start, end = ndtr((a - mean) / std), ndtr((b - mean) / std)
    distribution = continuous(
        lambda at: (ndtr((at - mean) / std) - start) / (end - start),
        lambda level: mean + std * ndtri(start + level * (end - start)),
        lambda at: np.abs(at - mean) + abs(mean),
        dtype,
        SOURCE_ERROR / (end - start),
    )
    yield from independent_draws(distribution, trials)


def _truncated_call(target: Target, dtype: DType, a: float, b: float) -> str:
    ends = "" if selects("paddle<3", target) else "a, b, "
    arguments = f"shape, mean, std, seed, {ends}paddle.{dtype}, {_PLACE}"
    return f"paddle._C_ops.truncated_gaussian_random({arguments})"


def _truncated_operator(target: Target, dtype: DType, a: float, b: float) -> str:
    ends = "" if selects("paddle<3", target) else "a=a, b=b, "
    attributes = f"shape=shape, mean=mean, std=std, seed=seed, {ends}dtype={_VAR_TYPES[dtype]}"
    return f"legacy('truncated_gaussian_random', {{}}, {attributes})"


def _exponential(rng: Generator, x: Array, lam: float = 1.0) -> Array:
    require(lam > 0, "lam is positive")
    return np.asarray(rng.exponential(1 / lam, x.shape))


def _exponential_samples(dtype: DType) -> Samples:
    def sized(*shape: int) -> Tensor:
        return const(-1)[shape]  # An element that the kernel leaves out is then out of range.

    yield smoke(x=sized(3, 2731), lam=0.5)
    yield from (core(x=sized(*shape)) for shape in SHAPES)
    yield from (broad(x=sized(length), lam=24.0) for length in SHORT_LENGTHS)
    yield broad(x=normal[33, 65], lam=3.0)
    yield costly(dtype)(x=sized(MILLION))


def _exponential_statistics(trials: Trials, dtype: DType, lam: float) -> Statistics:
    yield from within(0, _MOST_MEANS / lam, trials)
    yield from reproducible(trials)
    distribution = continuous(
        lambda at: -np.expm1(-lam * at), lambda level: -np.log1p(-level) / lam, np.abs, dtype
    )
    yield from independent_draws(distribution, trials)


_EMPTY = "torch.empty(shape, dtype=dtype, device=device)"
OPS = [
    random_op(
        "uniform",
        _uniform,
        _uniform_samples,
        statistics=_uniform_statistics,
        paddle="paddle.uniform(shape, dtype, min, max, seed=seed)",
        legacy=_uniform_operator,
        torch=f"{_EMPTY}.uniform_(min, max)",
        onnx=lambda shape: (
            "op.RandomUniform(shape=shape, low=min, high=max, dtype=dtype, seed=float(seed))"
            if shape
            else None
        ),
        aliases=("uniform_random", "uniform_raw", "rand"),
        kernels=("uniform", "uniform_raw"),
    ),
    random_op(
        "gaussian",
        _gaussian,
        _gaussian_samples,
        statistics=_gaussian_statistics,
        paddle="paddle.tensor.random.gaussian(shape, mean=mean, std=std, seed=seed, dtype=dtype)",
        torch=f"{_EMPTY}.normal_(mean, std)",
        onnx=lambda shape: (
            "op.RandomNormal(shape=shape, mean=mean, scale=std, dtype=dtype, seed=float(seed))"
            if shape
            else None
        ),
        aliases=("gaussian_random", "normal", "randn", "standard_normal"),
    ),
    random_op(
        "truncated_gaussian_random",
        _truncated,
        _truncated_samples,
        statistics=_truncated_statistics,
        paddle=_truncated_call,
        legacy=_truncated_operator,
        torch=f"torch.nn.init.trunc_normal_({_EMPTY}, mean, std, a, b)",
        conventions=[
            refused(
                "Paddle 2 always cuts at two deviations",
                "paddle<3",
                lambda mean, std, a, b: (a, b) != (mean - 2 * std, mean + 2 * std),
            )
        ],
        aliases=("truncated_normal", "trunc_normal"),
    ),
    random_op(
        "exponential",
        _exponential,
        _exponential_samples,
        statistics=_exponential_statistics,
        paddle="paddle.assign(x).exponential_(lam=lam)",
        torch="x.clone().exponential_(lam)",
        aliases=("exponential_",),
    ),
]
