"""Products of vectors and matrices."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.linalg.matrices import adjoint
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.slice_domains import neighbours, past_floats
from opfarm_ops.families.tiling import addends, huge, large

Pair = tuple[ops.Shape, ops.Shape]
# The shapes of two operands whose product has `m` rows, `k` terms in each sum, and `n` columns.
Layout = Callable[[int, int, int], Pair]

_TILES = (
    (16, 16, 16),
    (15, 17, 33),
    (33, 31, 15),
    (64, 65, 63),
    (1, 33, 65),
    (65, 33, 1),
    (9, 1, 7),
)


def operand_values(dtype: DType) -> Iterator[tuple[ops.Values, ops.Values]]:
    yield from ((ops.TIES, ops.TIES), (ops.const(0), normal))
    if dtype in ops.LIMITS:
        yield from ((ops.planted(normal, number, 1), ops.TIES) for number in past_floats(dtype))
        return
    # A narrower multiplier, such as TF32, drops the last bits of these.
    yield from ((neighbours, ops.positive), (ops.wide(0.25), ops.wide(0.25)))
    if dtype in ops.FLOATS:
        for number in (nan, inf):
            yield from (
                (ops.planted(normal, number, 1), ops.TIES),
                (ops.TIES, ops.planted(normal, number, -1)),
            )


def tiled_sizes(dtype: DType) -> Iterator[tuple[ops.Tier, int, int, int]]:
    """Rows, terms and columns: whole tiles, each size long in turn, and 2^20 results."""
    whole = ((128, 256, 128), (320, 64, 384), (16, 4096, 32), (1, 8192, 48), (129, 513, 257))
    long = ((2, 65_536, 2), (3, ops.LONG, 2), (ops.LONG, 2, 2), (2, 2, ops.LONG))
    yield from ((large(dtype), *sizes) for sizes in (*whole, *long))
    yield from ((huge(dtype), *sizes) for sizes in ((1025, 16, 1024), (1, ops.MILLION, 1)))
    yield ops.thorough, 512, 512, 512
    for size in ops.TILE_MULTIPLES:
        for sizes in ((size, 3, 16), (3, size, 16), (3, 16, size)):
            yield ops.thorough, *sizes


def tiled(tier: ops.Tier, results: int, **arguments: Any) -> Samples:
    """The gradients of the largest products wait for `thorough`."""
    sample = tier(**arguments)
    yield sample if results < 2**19 else sample.forward_only
    yield ops.thorough(**arguments)


def _products(layout: Layout, dtype: DType, sums: bool) -> Samples:
    def sized(
        m: int, k: int, n: int, x: ops.Values = normal, y: ops.Values = normal
    ) -> dict[str, ops.Tensor]:
        shapes = layout(m, k, n)
        return {"x": x[shapes[0]], "y": y[shapes[1]]}

    yield smoke(**sized(5, 37, 7))
    yield from (core(**sized(*sizes)) for sizes in ((1, 1, 1), (4, 4, 4), (2, 0, 3), (0, 4, 3)))
    yield from (broad(**sized(*sizes)) for sizes in (*_TILES, (2, 4, 0), (5, 0, 7), (16, 0, 16)))
    yield broad(**sized(257, 3, 259))
    yield ops.thorough(**sized(257, 129, 255))
    for at, (x, y) in enumerate(operand_values(dtype)):
        yield (core if at % 2 else broad)(**sized(5, 19, 17, x, y))
    for names in ("x", "y", "xy"):
        yield core(**{k: v.strided if k in names else v for k, v in sized(5, 7, 3).items()})
    steady = ops.uniform(0.5, 1)
    # Each of the three sizes is the length of a sum in the product or in one of its gradients.
    for sizes in ((2, 5000, 2), (5000, 2, 2), (2, 2, 5000)):
        yield broad(**sized(*sizes, steady, steady))
    for tier, m, k, n in tiled_sizes(dtype):
        sparse = addends(max(m, k, n), dtype)
        fillings = (normal, sparse) if n > max(m, k) else (sparse, normal)
        yield from tiled(tier, max(m * n, k), **sized(m, k, n, *fillings))
    if sums:
        yield from (broad(**sized(2, k, 3)) for k in ops.LENGTHS[3::2])
        yield broad(**sized(1, ops.LONG, 1)).forward_only
        yield invalid(x=sized(2, 3, 2)["x"], y=sized(2, 4, 2)["y"])
        yield from odd_calls(dtype, sized(2, 3, 2), x=[sized(2, 0, 2)["x"]])


def product(
    name: str,
    reference: ops.Formula,
    layout: Layout,
    *,
    sums: bool = True,
    shapes: Sequence[Pair] = (),
    extra: Callable[[DType], Iterable[ops.Sample]] = lambda _: (),
    **more: Any,
) -> ops.Op:
    """An op that is linear in `x` and in `y`. `shapes` are those that `layout` does not give."""

    def samples(dtype: DType) -> Samples:
        yield from _products(layout, dtype, sums)
        yield from (core(x=normal[x], y=normal[y]) for x, y in shapes)
        yield from extra(dtype)
        if sums:
            yield from odd_calls(dtype, {"y": normal[layout(1, 1, 1)[1]]}, x=[normal[()]])

    usual: dict[str, Any] = {
        "dtypes": ops.COMMON_NUMBERS,
        "gradient": {"x": _matmul_dx, "y": _matmul_dy},
        "gradient_dtypes": ops.FLOATS_AND_COMPLEX64,
    }
    return ops.Op(name, reference, samples, budget=ops.SUMS, **(usual | more))


def _flipped(x: Array, flip: bool) -> Array:
    return x.swapaxes(-1, -2) if flip and x.ndim > 1 else x


def _matmul(x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    return _flipped(x, transpose_x) @ _flipped(y, transpose_y)


def _matmul_dx(
    dy: Array, x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False
) -> Any:
    dy, y = (dy[..., None], y[:, None]) if y.ndim == 1 else (dy, _flipped(y, transpose_y))
    if x.ndim == 1:
        return (dy[..., None, :] @ adjoint(y))[..., 0, :]
    return _flipped(dy @ adjoint(y), transpose_x)


def _matmul_dy(
    dy: Array, x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False
) -> Any:
    """The product's transpose has `y` on the left."""
    return _matmul_dx(_flipped(dy, min(x.ndim, y.ndim) > 1), y, x, not transpose_y, not transpose_x)


def _batches() -> Iterator[Pair]:
    """Every way in which up to two batch axes are present, of size 1 or absent, then a few more."""
    forms: list[ops.Shape] = [(), (3,), (1,), (2, 3), (2, 1), (1, 3), (1, 1)]
    yield from itertools.product(forms, forms)
    for pair in (
        ((2, 1, 3), (2, 1)),
        ((2, 2, 3), (3,)),
        ((2, 1, 2, 1), (3, 1, 2)),
        ((0,), ()),
        ((2, 0), (1,)),
    ):
        yield from (pair, pair[::-1])


def _many_matrices(dtype: DType) -> Samples:
    yield large(dtype)(x=normal[48, 16, 32], y=normal[48, 32, 16])
    yield large(dtype)(x=normal[ops.LONG, 1, 2], y=normal[ops.LONG, 2, 1]).forward_only
    yield invalid(x=normal[2, 3, 4], y=normal[3, 4, 5])


def _matmuls(dtype: DType) -> Samples:
    def call(x: ops.Shape, y: ops.Shape, flip_x: bool, flip_y: bool) -> dict[str, Any]:
        x, y = ((*s[:-2], *s[:-3:-1]) if flip else s for s, flip in ((x, flip_x), (y, flip_y)))
        flags = {"transpose_x": flip_x or OMITTED, "transpose_y": flip_y or OMITTED}
        return {"x": normal[x], "y": normal[y], **flags}

    flips = list(itertools.product((False, True), repeat=2))
    for at, (x, y) in enumerate(_batches()):
        for nth, flip in enumerate(flips):
            tier = broad if nth in (0, 1 + at % 3) else ops.thorough
            yield tier(**call((*x, 2, 5), (*y, 5, 4), *flip))
    vectors = (((5,), (5,)), ((5,), (2, 5, 4)), ((2, 3, 5), (5,)), ((5,), (5, 4)), ((3, 5), (5,)))
    narrow = (
        ((2, 1, 5), (2, 5, 4)),
        ((2, 3, 5), (2, 5, 1)),
        ((2, 3, 1), (1, 4)),
        ((2, 1, 5), (5, 1)),
    )
    mixed = (
        ((4, 4), (4, 4)),
        ((2, 3, 2, 5), (3, 5, 4)),
        ((2, 1, 2, 5), (3, 5, 4)),
        ((2, 5), (3, 5, 4)),
    )
    for at, (x, y) in enumerate((*vectors, *mixed, *narrow, ((33, 17), (17, 65)))):
        for nth, flip in enumerate(flips):
            yield (core if nth == at % 4 and at < 9 else broad)(**call(x, y, *flip))
    for flip in flips:
        yield large(dtype)(**call((2, 64, 256), (2, 256, 128), *flip))
        yield ops.thorough(**call((48, 1040), (1040, 272), *flip))
    yield large(dtype)(**call((40, 16, 32), (32, 48), False, False))
    yield from _many_matrices(dtype)


def _with_transposes(call: str, flipped: Callable[[str, ops.Tensor], str]) -> ops.Formula:
    def spelling(x: ops.Tensor, y: ops.Tensor, transpose_x: bool, transpose_y: bool) -> str:
        operands = (("x", x, transpose_x), ("y", y, transpose_y))
        names = (flipped(name, t) if flip and t.ndim > 1 else name for name, t, flip in operands)
        return f"{call}({', '.join(names)})"

    return spelling


def _onnx_flipped(name: str, x: ops.Tensor) -> str:
    return f"op.Transpose({name}, perm={[*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]})"


def _addmm(x: Array, y: Array, bias: Array, beta: float = 1.0, alpha: float = 1.0) -> Any:
    return alpha * (x @ y) + beta * np.broadcast_to(bias, (len(x), y.shape[1]))


def _addmms(dtype: DType) -> Samples:
    for sample in _products(lambda m, k, n: ((m, k), (k, n)), dtype, sums=True):
        x, y = sample.arguments.values()
        yield replace(sample, arguments={"x": x, "y": y, "bias": normal[x.shape[0], y.shape[1]]})
    biases = [normal[shape] for shape in ((4, 4), (4,), (4, 1), (1, 4), (1, 1), (1,))]
    options = {"bias": biases, "beta": [OMITTED, -0.75, 0.0], "alpha": [OMITTED, 2.5, 0.0]}
    for at, row in enumerate(ops.pairwise(options)):
        yield (broad if at % 2 else core)(x=normal[4, 5], y=normal[5, 4], **row)
    yield core(x=normal[3, 5], y=normal[5, 4], bias=normal[3, 4].strided)
    yield core(x=normal[3, 5], y=normal[5, 4], bias=normal[3, 4], beta=0.1, alpha=1 / 3)
    yield core(x=normal[3, 0], y=normal[0, 4], bias=normal[4], beta=2.0)
    call = {"x": normal[3, 5], "y": normal[5, 4], "bias": normal[3, 4]}
    yield from (broad(**call, alpha=size, beta=-size) for size in (2.0**-10, 1024.0))
    yield from odd_calls(dtype, call, x=[normal[()], normal[5]], bias=[normal[()], normal[0]])
    yield invalid(x=normal[3, 5], y=normal[5, 4], bias=normal[2, 4])


def _interleaved(dy: Array, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """`dy` with each axis split in two, and `x` and `y` shaped to broadcast against it."""
    rank = max(x.ndim, y.ndim)
    left, right = ((1,) * (rank - each.ndim) + each.shape for each in (x, y))

    def woven(first: ops.Shape, second: ops.Shape) -> ops.Shape:
        return tuple(itertools.chain(*zip(first, second, strict=True)))

    ones = (1,) * rank
    return (
        dy.reshape(woven(left, right)),
        x.reshape(woven(left, ones)),
        y.reshape(woven(ones, right)),
    )


def _kron_gradient(dy: Array, x: Array, y: Array, wrt: str) -> Any:
    dy, left, right = _interleaved(dy, x, y)
    own, other, first = (x, right, 1) if wrt == "x" else (y, left, 0)
    return (dy * other.conj()).sum(axis=tuple(range(first, dy.ndim, 2))).reshape(own.shape)


def _dot(x: Array, y: Array) -> Any:
    ops.require(x.shape == y.shape, "equal shapes")
    return (x * y).sum(axis=-1, dtype=x.dtype)


OPS = ops.with_calls(
    product(
        "matmul",
        _matmul,
        lambda m, k, n: ((m, k), (k, n)),
        extra=_matmuls,
        torch=_with_transposes("torch.matmul", lambda name, _: f"{name}.mT"),
        onnx=_with_transposes("op.MatMul", _onnx_flipped),
        aliases=("matmul_v2", "matmulv2", "mm"),
        kernels=("matmul", "legacy_matmul"),
    ),
    product(
        "bmm",
        lambda x, y: np.einsum("bij,bjk->bik", x, y, optimize=True),
        lambda m, k, n: ((2, m, k), (2, k, n)),
        shapes=[((batch, 2, 5), (batch, 5, 4)) for batch in (1, 0, 33)],
        extra=_many_matrices,
        onnx="op.MatMul(x, y)",
    ),
    product(
        "mv",
        lambda x, y: x @ y,
        lambda m, k, n: ((m, k), (k,)),
        dtypes=ops.FLOATS,
        onnx="op.MatMul(x, y)",
    ),
    product(
        "dot",
        _dot,
        lambda m, k, n: ((k,), (k,)),
        shapes=[(shape, shape) for shape in ((3, 37), (4, 4), (1, 5), (5, 1), (0, 3), (3, 0))],
        gradient={
            "x": lambda dy, y: dy[..., None] * y.conj(),
            "y": lambda dy, x: dy[..., None] * x.conj(),
        },
        torch=lambda x: "torch.dot(x, y)" if x.ndim == 1 else None,
        onnx=lambda x: "op.MatMul(x, y)" if x.ndim == 1 else None,
    ),
    product(
        "outer",
        lambda x, y: np.outer(x, y),
        lambda m, k, n: ((m,), (n,)),
        sums=False,
        shapes=[((2, 3), (2, 1, 2)), ((), (3,)), ((), ())],
        gradient={
            "x": lambda dy, x, y: (dy @ y.conj().ravel()).reshape(x.shape),
            "y": lambda dy, x, y: (x.conj().ravel() @ dy).reshape(y.shape),
        },
        torch="torch.outer(x.flatten(), y.flatten())",
    ),
    product(
        "kron",
        lambda x, y: np.kron(x, y),
        lambda m, k, n: ((m, 2), (min(k, 2), n)) if m * n < 2**19 else ((m, 1), (1, n)),
        sums=False,
        shapes=[
            ((3,), (4,)),
            ((2, 3, 2), (4,)),
            ((3,), (2, 2, 3)),
            ((), (2, 3)),
            ((), ()),
            (ops.HIGH_RANK[0], (2, 2)),
        ],
        gradient={"x": _kron_gradient, "y": _kron_gradient},
    ),
    ops.Op(
        "addmm",
        _addmm,
        _addmms,
        budget=ops.Budget(
            sums=True,
            magnitudes=lambda x, y, bias, beta, alpha: _addmm(*map(abs, (x, y, bias, beta, alpha))),
            terms=lambda y: len(y) + 1,
        ),
        gradient={
            "x": lambda dy, y, alpha: alpha * dy @ y.T,
            "y": lambda dy, x, alpha: alpha * x.T @ dy,
            "bias": lambda dy, beta: beta * dy,
        },
        conventions=[
            ops.Convention(
                "attributes are float32",
                on="onnxruntime",
                reference=lambda x, y, bias, beta, alpha: _addmm(
                    x, y, bias, *np.array([beta, alpha], np.float32)
                ),
            )
        ],
        paddle="paddle.addmm(bias, x, y, beta=beta, alpha=alpha)",
        torch="torch.addmm(bias, x, y, beta=beta, alpha=alpha)",
        onnx="op.Gemm(x, y, bias, beta=beta, alpha=alpha)",
    ),
)
