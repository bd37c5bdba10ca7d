"""Generators of whole numbers."""

import numpy as np
from numpy.random import Generator
from scipy.special import pdtr

from opfarm_ops.authoring import (
    INDICES,
    INT32_MAX,
    WIDE_FLOATS,
    Array,
    DType,
    Samples,
    among,
    broad,
    const,
    core,
    invalid,
    require,
    smoke,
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
    LARGE,
    MEDIUM,
    SHAPES,
    SHORT_LENGTHS,
    costly,
    random_op,
)
from opfarm_ops.families.random.distributions import (
    SOURCE_ERROR,
    chance_error,
    coins,
    discrete,
    whole_numbers,
)

_LOW_BITS = 16
_BLOCKS = 8
_DEVIATIONS = np.arange(-4, 4.5)
_MOST_POISSON_CUTS = 48


def _randint(rng: Generator, dtype: DType, low: int, high: int, shape: list[int]) -> Array:
    require(-INT32_MAX <= low < high <= INT32_MAX, "low < high, and both fit in int32")
    return np.asarray(rng.integers(low, high, shape), dtype.value)


def _randint_samples(dtype: DType) -> Samples:
    yield smoke(low=3, high=10, shape=[3, 2731])
    yield from (core(low=0, high=100, shape=list(shape)) for shape in SHAPES)
    yield from (broad(low=-9, high=-4, shape=[length]) for length in SHORT_LENGTHS)
    yield core(low=5, high=6, shape=[33])
    # 32 random bits modulo this range would favour its first two thirds.
    yield core(low=-(2**29), high=2**30, shape=[MEDIUM])
    yield broad(low=-INT32_MAX, high=INT32_MAX, shape=[MEDIUM])
    yield from (broad(low=0, high=high, shape=[64, 1024]) for high in (2, 1000))
    yield costly(dtype)(low=0, high=32_003, shape=[LARGE])
    yield invalid(low=4, high=4, shape=[3])


def _randint_statistics(trials: Trials, low: int, high: int) -> Statistics:
    yield from within(low, high - 1, trials)
    yield from reproducible(trials)
    yield from independent_draws(whole_numbers(low, high), trials)
    if high - low > _LOW_BITS**3:  # A scaled float32 has too few bits for a wide range.
        last_bits = whole_numbers(0, _LOW_BITS, SOURCE_ERROR + _LOW_BITS / (high - low))
        yield distributed(last_bits, trials, f"{{y}} % {_LOW_BITS}")


def _randperm(rng: Generator, dtype: DType, n: int) -> Array:
    require(0 < n <= 2**24, "n is positive, and float32 holds it")
    return rng.permutation(n).astype(dtype.value)


def _randperm_samples(dtype: DType) -> Samples:
    yield smoke(n=8193)
    yield from (core(n=length) for length in SHORT_LENGTHS)
    yield broad(n=MEDIUM)
    yield costly(dtype)(n=LARGE)


def _randperm_statistics(trials: Trials, n: int) -> Statistics:
    holds, rule = f"np.sort({{y}}) == np.arange({n})", ", not its own position"
    yield from always("no permutation", holds, trials, "np.sort({y})", rule)
    yield from reproducible(trials)
    if n < 2 * _BLOCKS:
        return
    # Counts of a permutation are negatively associated, so Chernoff's bound holds for them too.
    cuts = np.arange(1, _BLOCKS) * n // _BLOCKS
    chances = np.tile((cuts + 1) / n, (_BLOCKS, 1))
    yield distributed(discrete(cuts, chances, groups=np.arange(n) * _BLOCKS // n), trials)
    # Pairs that share no element are in order independently of each other.
    yield from independent_draws(coins(0.5), trials, "({y}[:-1:2] < {y}[1::2])")


def _bernoulli(rng: Generator, x: Array) -> Array:
    require(((x >= 0) & (x <= 1)).all(), "x holds chances")
    return np.asarray(rng.random(x.shape) < x, float)


def _bernoulli_samples(dtype: DType) -> Samples:
    mixed = among(0, 0.015625, 0.25, 0.5, 0.875, 1)
    yield smoke(x=mixed[3, 1367])
    yield from (core(x=mixed[shape]) for shape in SHAPES)
    yield from (broad(x=among(0, 1)[length]) for length in SHORT_LENGTHS)
    yield core(x=const(0.5)[64, 1024])
    yield broad(x=among(0.0009765625, 0.99609375)[MEDIUM])
    yield costly(dtype)(x=const(0.3125)[LARGE])


def _bernoulli_statistics(trials: Trials, dtype: DType, x: Array) -> Statistics:
    holds, rule = "({y} == np.floor(x)) | ({y} == np.ceil(x))", ", which has no chance"
    yield from always(OUT_OF_RANGE, holds, trials, "{y}", rule, x=x)
    yield from reproducible(trials)
    if x.size:
        yield from independent_draws(coins(x, chance_error(dtype)), trials)


def _poisson(rng: Generator, x: Array) -> Array:
    require((x <= 2**20).all(), "float32 holds the counts")
    return np.asarray(rng.poisson(x), float)


def _poisson_samples(dtype: DType) -> Samples:
    # Kernels change their method at a rate of about 10, and again at some thousands.
    mixed = among(0, 0.25, 3, 12, 100)
    yield smoke(x=mixed[3, 1367])
    yield from (core(x=mixed[shape]) for shape in SHAPES)
    yield from (broad(x=among(0, 1000)[length]) for length in SHORT_LENGTHS)
    yield from (broad(x=const(rate)[MEDIUM]) for rate in (0.015625, 9.5, 64, 20_000))
    yield costly(dtype)(x=const(4)[LARGE])


def _poisson_statistics(trials: Trials, x: Array) -> Statistics:
    # By Bernstein's bound, a right count is further off with a chance below 1e-30.
    farthest = np.where(x > 0, 12 * np.sqrt(x) + 48, 0)
    holds, rule = (
        "({y} >= 0) & ({y} % 1 == 0) & (abs({y} - x) <= farthest)",
        ", which has no chance",
    )
    yield from always(OUT_OF_RANGE, holds, trials, "{y}", rule, x=x, farthest=farthest)
    yield from reproducible(trials)
    if x.size:
        rates, groups = np.unique(x, return_inverse=True)
        cuts = np.unique(np.floor(rates[:, None] + np.sqrt(rates)[:, None] * _DEVIATIONS).clip(0))
        cuts = cuts[:: len(cuts) // _MOST_POISSON_CUTS + 1]
        distribution = discrete(cuts, pdtr(cuts, rates[:, None]), groups=groups)
        yield from independent_draws(distribution, trials)


OPS = [
    random_op(
        "randint",
        _randint,
        _randint_samples,
        dtypes=INDICES,
        statistics=_randint_statistics,
        paddle="paddle.randint(low, high, shape, dtype)",
        torch="torch.randint(low, high, shape, dtype=dtype, device=device)",
    ),
    random_op(
        "randperm",
        _randperm,
        _randperm_samples,
        dtypes=INDICES + WIDE_FLOATS,
        statistics=_randperm_statistics,
        paddle="paddle.randperm(n, dtype)",
        torch="torch.randperm(n, dtype=dtype, device=device)",
    ),
    random_op(
        "bernoulli",
        _bernoulli,
        _bernoulli_samples,
        statistics=_bernoulli_statistics,
        paddle="paddle.bernoulli(x)",
        torch="torch.bernoulli(x)",
        onnx="op.Bernoulli(x, seed=float(seed))",
    ),
    random_op(
        "poisson",
        _poisson,
        _poisson_samples,
        dtypes=WIDE_FLOATS,
        statistics=_poisson_statistics,
        paddle="paddle.poisson(x)",
        torch="torch.poisson(x)",
    ),
]
