"""Ops that draw positions from each row of weights."""

import math

import numpy as np
from numpy.random import Generator

from opfarm_ops.authoring import (
    HALVES,
    OMITTED,
    Array,
    Draw,
    DType,
    Samples,
    Tensor,
    among,
    broad,
    const,
    core,
    given,
    invalid,
    positive,
    refused,
    require,
    smoke,
    values,
)
from opfarm_ops.families.random.claims import (
    OUT_OF_RANGE,
    Statistics,
    Trials,
    always,
    distributed,
    independent_draws,
    reproducible,
)
from opfarm_ops.families.random.declaring import LARGE, SHORT_LENGTHS, costly, random_op
from opfarm_ops.families.random.distributions import categories

# Two rows each, which take turns in a taller tensor.
_WEIGHTS = given(3, 0, 1, 8, 0.25, 2, 0, 0, 5, 5, 0.5, 0, 1, 4)
_SHARES = given(*(n / 64 for n in (8, 1, 28, 4, 0, 16, 7, 2, 20, 3, 0, 24, 5, 10)))
# A kernel's running sum may be this far off, so no row's nucleus may end closer to `ps`.
_CLEAR_OF_PS = 2.0**-8


@values()
def zipf_shares(draw: Draw) -> Array:
    """Rows that add up to 1, in which a share is inverse to its rank. Two orders take turns."""
    shares = 1 / np.arange(1, draw.shape[-1] + 1)
    rows = [shares[draw.order(len(shares))] / math.fsum(shares) for _ in range(2)]
    return np.resize(np.concatenate(rows), draw.size)


def _positions_drawn(rng: Generator, chances: Array, count: int) -> Array:
    below = chances.cumsum(1)
    levels = rng.random((len(chances), count)) * below[:, -1:]
    if count == 1:
        return np.asarray((below <= levels).sum(1, keepdims=True))
    return np.stack([np.searchsorted(*row, "right") for row in zip(below, levels, strict=True)])


def _has_a_chance(chances: Array, trials: Trials, part: str = "{y}") -> Statistics:
    """Each position is in its row, and may be drawn there."""
    count = chances.shape[-1]
    holds, rule = f"({part} >= 0) & ({part} < {count})", f", not one of {count:,} positions"
    yield from always(OUT_OF_RANGE, holds, trials, part, rule)
    holds = f"np.take_along_axis(may_be_drawn, {part}.astype(int), -1)"
    rule = ", which has no chance"
    yield from always(
        "draws what has no chance", holds, trials, part, rule, may_be_drawn=chances > 0
    )


def _kinds_of_rows(rows: Array) -> tuple[Array, Array]:
    kinds: dict[bytes, int] = {}
    groups = np.array([kinds.setdefault(row.tobytes(), len(kinds)) for row in rows])
    return rows[np.unique(groups, return_index=True)[1]], groups


def _multinomial(
    rng: Generator, x: Array, num_samples: int = 1, replacement: bool = False
) -> Array:
    require(x.ndim in (1, 2) and x.size and (x >= 0).all(), "x has rows of weights")
    rows, needed = np.atleast_2d(x), 1 if replacement else num_samples
    require(num_samples > 0 and (rows > 0).sum(1).min() >= needed, "there is enough to draw")
    if replacement:
        drawn = _positions_drawn(rng, rows, num_samples)
    else:
        drawn = np.argsort(rng.exponential(size=rows.shape) / rows)[:, :num_samples]
    return drawn.astype(np.int64).reshape(*x.shape[:-1], num_samples)


def _multinomial_samples(dtype: DType) -> Samples:
    yield smoke(x=_WEIGHTS[2, 7], num_samples=4099, replacement=True)
    yield core(x=_WEIGHTS[4099, 7], num_samples=3)
    yield core(x=_WEIGHTS[4099, 7])
    yield core(x=positive[5], num_samples=5)
    yield core(x=positive[33], num_samples=4099, replacement=True)
    yield core(x=_WEIGHTS[130, 7], num_samples=5)
    yield broad(x=_WEIGHTS[515, 7], num_samples=16, replacement=True)
    yield from (broad(x=positive[3, length], num_samples=length) for length in SHORT_LENGTHS[:-1])
    yield broad(x=among(0, 0, 1, 3)[2, 32_003], num_samples=4099, replacement=True)
    yield broad(x=among(0, 0, 1, 3)[2, 1031], num_samples=257)
    yield costly(dtype)(x=zipf_shares[1031], num_samples=LARGE, replacement=True)
    yield invalid(x=positive[2, 3], num_samples=4)


def _multinomial_statistics(
    trials: Trials, dtype: DType, x: Array, num_samples: int, replacement: bool
) -> Statistics:
    yield from _has_a_chance(x, trials)
    rows, groups = _kinds_of_rows(np.atleast_2d(x))
    first = rows / rows.sum(1, keepdims=True)
    if replacement:
        yield from reproducible(trials)
        yield from independent_draws(categories(first, groups.repeat(num_samples), dtype), trials)
        return
    holds, shown = "np.diff(np.sort({y})) > 0", "np.sort({y})"
    yield from always("draws a position twice", holds, trials, shown, ", and so is the next")
    yield from reproducible(trials)
    yield from independent_draws(categories(first, groups, dtype), trials, "{y}[..., 0]")
    if num_samples > 1:
        odds = first / (1 - first)
        second = first * (odds.sum(1, keepdims=True) - odds)
        yield distributed(categories(second, groups, dtype), trials, "{y}[..., 1]")


def _nucleus(x: Array, ps: Array, mode: str) -> Array:
    """The chances of the fewest positions that reach `ps`. `truncated` cuts the last one short."""
    order = np.argsort(-x, 1)
    ranked, limit = np.take_along_axis(x, order, 1), ps.reshape(len(x), 1)
    before = ranked.cumsum(1) - ranked
    kept = np.where(before < limit, ranked, 0)
    last = np.count_nonzero(kept, 1, keepdims=True) - 1
    margins = np.abs(ranked.cumsum(1) - limit)
    require((margins > _CLEAR_OF_PS).all(), "no running sum is too near to ps")
    require((np.abs(x.sum(1) - 1) < 0.01).all() and (limit < 1).all(), "shares add up to 1")
    is_tied = np.count_nonzero(ranked == np.take_along_axis(ranked, last, 1), 1) > 1
    require((limit > 0).all() and not is_tied.any(), "the nucleus has one last position")
    if mode == "truncated":
        kept = np.minimum(kept, np.maximum(limit - before, 0))
    chances = np.zeros_like(x)
    np.put_along_axis(chances, order, kept / kept.sum(1, keepdims=True), 1)
    return chances


def _top_p(rng: Generator, x: Array, ps: Array, mode: str = "truncated") -> list[Array]:
    ids = _positions_drawn(rng, _nucleus(x, ps, mode), 1).astype(np.int64)
    return [np.take_along_axis(x, ids, 1), ids]


def _top_p_samples() -> Samples:
    def ps(rows: int, *limits: float) -> Tensor:
        return given(*limits)[rows, 1]

    yield smoke(x=_SHARES[2051, 7], ps=ps(2051, 0.75))
    for mode in (OMITTED, "non-truncated"):
        yield core(x=_SHARES[8195, 7], ps=ps(8195, 0.5, 0.90625, 0.75), mode=mode)
        yield broad(x=zipf_shares[130, 1031], ps=ps(130, 0.3125), mode=mode)
    yield core(x=_SHARES[1, 7], ps=const(0.125)[1, 1])
    yield broad(x=zipf_shares[3, 32_003], ps=ps(3, 0.125, 0.21875))


def _top_p_statistics(trials: Trials, dtype: DType, x: Array, ps: Array, mode: str) -> Statistics:
    chances, ids = _nucleus(x, ps, mode), "{y}[1]"
    yield from _has_a_chance(chances, trials, ids)
    holds, rule = "{y}[0] == np.take_along_axis(x, {y}[1].astype(int), 1)", ", not its id's share"
    yield from always("wrong values", holds, trials, "{y}[0]", rule, x=x)
    yield from reproducible(trials, ids)
    yield from independent_draws(categories(*_kinds_of_rows(chances), dtype), trials, ids)


def _multinomial_node(x: Tensor, replacement: bool, num_samples: int) -> str | None:
    """ONNX takes a matrix of logarithms, and always draws with replacement."""
    call = "op.Multinomial(op.Log(x), sample_size=num_samples, dtype=7, seed=float(seed))"
    return call if x.ndim == 2 and (replacement or num_samples == 1) else None


OPS = [
    random_op(
        "multinomial",
        _multinomial,
        _multinomial_samples,
        statistics=_multinomial_statistics,
        paddle="paddle.multinomial(x, num_samples=num_samples, replacement=replacement)",
        torch="torch.multinomial(x, num_samples, replacement)",
        onnx=_multinomial_node,
    ),
    random_op(
        "top_p_sampling",
        _top_p,
        _top_p_samples,
        dtypes=(*HALVES, DType.FLOAT32),
        statistics=_top_p_statistics,
        paddle="[*paddle.tensor.top_p_sampling(x, ps, mode=mode)]",
        conventions=[refused("it had no modes before Paddle 3", "paddle<3", lambda: True)],
    ),
]
