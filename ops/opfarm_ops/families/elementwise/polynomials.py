"""The classical orthogonal polynomials. Paddle has none of these, so they run on torch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, Samples, broad, core, smoke

# From `x`, a degree `k` and the polynomials of degree `k` and `k - 1`, that of degree `k + 1`.
_Recurrence = Callable[[Array, int, Array, Array], Any]
_CHEBYSHEV_STARTS = {"t": (1, 0), "u": (2, 0), "v": (2, -1), "w": (2, 1)}


def _degrees(inside: ops.Values) -> Samples:
    """Above a degree of about 8, Chebyshev's are taken from an angle and not by recurrence."""
    yield smoke(x=inside[3, 37], n=3)
    yield from (core(x=inside[67], n=n) for n in (0, 1, 2, 6, 9, 16))
    yield from (broad(x=values[67], n=n) for values in (ops.TIES, ops.normal) for n in (4, 11))
    yield from (broad(x=inside[shape], n=5) for shape in ((), (0, 3), (ops.LONG,)))


def _polynomial(
    name: str, first: Callable[[Array], Any], recurrence: _Recurrence, is_shifted: bool = False
) -> ops.Op:
    """`first` is the polynomial of degree 1. A shifted one is that of `2 x - 1`."""

    def up_to(x: Array, n: int) -> list[Array]:
        ops.require(n >= 0, "the degree is not negative")
        x = 2 * x.astype(np.longdouble) - 1 if is_shifted else x.astype(np.longdouble)
        values = [np.ones_like(x), first(x)]
        for k in range(1, n):
            values.append(recurrence(x, k, values[-1], values[-2]))
        return [np.asarray(each, np.float64) for each in values[: n + 1]]

    return ops.Op(
        name,
        lambda x, n: up_to(x, n)[-1],
        lambda: _degrees(ops.uniform(0, 1) if is_shifted else ops.uniform(-1, 1)),
        dtypes=ops.WIDE_FLOATS,
        budget=ops.Budget(
            scale=lambda x, n: 2 * n * n * np.abs(up_to(x, n)).max(0),
            reason="each of n steps rounds terms that cancel, and its error grows up to n times",
        ),
    )


def _chebyshev(kind: str, is_shifted: bool) -> ops.Op:
    slope, offset = _CHEBYSHEV_STARTS[kind]
    return _polynomial(
        f"{'shifted_' * is_shifted}chebyshev_polynomial_{kind}",
        lambda x: slope * x + offset,
        lambda x, k, p, q: 2 * x * p - q,
        is_shifted,
    )


OPS = ops.with_calls(
    *(_chebyshev(kind, is_shifted) for kind in "tuvw" for is_shifted in (False, True)),
    _polynomial("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - k * q)),
    _polynomial("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q),
    _polynomial(
        "laguerre_polynomial_l",
        lambda x: 1 - x,
        lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
    ),
    _polynomial(
        "legendre_polynomial_p",
        lambda x: x,
        lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1),
    ),
    paddle=ops.NO_CALL,
    torch="torch.special",
)
