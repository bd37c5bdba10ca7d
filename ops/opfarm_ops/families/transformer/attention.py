"""Attention over whole sequences: plain, flash, and over a padded batch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op
from opfarm_ops.families.transformer.family import (
    COMMON_SIZES,
    FEW_SIZES,
    INCUBATE,
    KERNEL_FLOATS,
    ROUNDED_SCORES,
    VALUES,
    lengths,
    may_refuse,
    without_lite,
)
from opfarm_ops.families.transformer.scores import Attention, causal_mask, hiding

_OPERANDS = ("query", "key", "value")


@dataclass(frozen=True)
class _LengthFirst:
    """Paddle's layout, [batch, length, heads, features], in which the batch may be left out."""

    attention: Attention
    ndim: int

    def output(self) -> Array:
        return self._restored(self.attention.output())

    def error(self, dtype: DType) -> Array:
        return self._restored(self.attention.error(dtype))

    def gradient(self, wrt: str, dy: Array) -> Array:
        return self._restored(self.attention.gradient(wrt, _heads_first(dy)))

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        return self._restored(self.attention.gradient_error(wrt, _heads_first(dy), dtype))

    def _restored(self, x: Array) -> Array:
        return (x if self.ndim == 4 else x[0]).swapaxes(-3, -2)


def _heads_first(x: Array) -> Array:
    return (x[None] if x.ndim == 3 else x).swapaxes(1, 2)


def _scaled_dot_product(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    dropout_p: float = 0.0,
    training: bool = True,
    enable_gqa: bool = True,
) -> _LengthFirst:
    ops.require(query.ndim == key.ndim == value.ndim, "one rank")
    ops.require(enable_gqa or query.shape[-2] == key.shape[-2], "a key for each head")
    ops.require(not (dropout_p and training), "no dropout")
    mask = causal_mask(query.shape[-3], key.shape[-3]) if is_causal else np.zeros(())
    if attn_mask is not None:
        ops.require(not is_causal and attn_mask.ndim in (2, 4), "one mask, of two or four axes")
        mask = hiding(attn_mask) if attn_mask.dtype == bool else attn_mask
    operands = _heads_first(query), _heads_first(key), _heads_first(value)
    return _LengthFirst(Attention(*operands, mask, scale), query.ndim)


def _flash(
    query: Array,
    key: Array,
    value: Array,
    causal: bool = False,
    softmax_scale: float | None = None,
    dropout: float = 0.0,
    training: bool = True,
) -> _LengthFirst:
    ops.require(query.ndim == 4 and query.shape[2:] == value.shape[2:], "like heads")
    # Flash kernels line the last query up with the last key, and Paddle's own formula the first.
    ops.require(not causal or query.shape == key.shape, "a square of scores")
    return _scaled_dot_product(query, key, value, None, causal, softmax_scale, dropout, training)


def _flash_kernel(
    query: Array,
    key: Array,
    value: Array,
    causal: bool = False,
    dropout: float = 0.0,
    is_test: bool = False,
) -> _LengthFirst:
    ops.require(query.ndim == 4 and key.shape == value.shape, "values like the keys")
    # Flash kernels line the last query up with the last key, and Paddle's own formula the first.
    ops.require(not causal or query.shape[1] == key.shape[1], "a square of scores")
    return _scaled_dot_product(query, key, value, None, causal, None, dropout, not is_test)


def _padded(
    query: Array,
    key: Array,
    value: Array,
    seq_lens: Array,
    kv_seq_lens: Array,
    mask: Array | None = None,
    scale: float | None = None,
    causal: bool = False,
) -> Attention:
    batch, _, queries, _ = query.shape
    keys = key.shape[2]
    for given, most in ((seq_lens, queries), (kv_seq_lens, keys)):
        ops.require(given.shape == (batch, 1), "a length for each sequence")
        ops.require(given.min() > 0 and given.max() <= most, "lengths within the padding")
    added = hiding(np.arange(keys) < kv_seq_lens[..., None, None])
    if mask is not None:
        ops.require(mask.shape == (batch, 1, queries, keys), "a mask for each sequence")
        added = added + mask
    return Attention(
        query, key, value, added + (causal_mask(queries, keys) if causal else 0), scale
    )


@ops.values(dtype=DType.BOOL)
def some_keys(draw: ops.Draw) -> Array:
    """About half of each row, and never none."""
    chances = draw.unit().reshape(draw.shape)
    return np.asarray(chances >= np.minimum(chances.max(-1, keepdims=True), 0.5))


@ops.values(None)
def late_keys(draw: ops.Draw, hidden: float) -> Array:
    """A mask to add, for padding on the left: whole tiles come before the first key in view."""
    return np.resize(
        np.where(np.arange(draw.shape[-1]) < draw.shape[-1] * 3 // 4, hidden, 0), draw.size
    )


def _operands(
    queries: int,
    keys: int,
    heads: tuple[int, int] = (2, 2),
    width: int = 8,
    batch: ops.Shape = (2,),
    filling: ops.Values = normal,
) -> dict[str, Any]:
    return {
        "query": filling[(*batch, queries, heads[0], width)],
        "key": filling[(*batch, keys, heads[1], width)],
        "value": VALUES[(*batch, keys, heads[1], width)],
    }


def _tiles() -> Iterator[tuple[ops.Tier, int, int, int]]:
    """Queries, keys and the head size: at and beside the tiles of fused kernels."""
    yield from (
        (broad, *each) for each in ((33, 33, 64), (64, 64, 16), (129, 129, 8), (1, 515, 32))
    )
    for length, width in ((127, 128), (256, 80), (257, 256), (1024, 8)):
        yield ops.thorough, length, length, width
    yield ops.thorough, 2, 8200, 8


def _fused_tiles() -> Iterator[tuple[ops.Tier, int, int, int]]:
    """The same for a kernel that may refuse odd head sizes, which therefore get small cases."""
    for tier, queries, keys, width in _tiles():
        yield tier, queries, keys, width if width in COMMON_SIZES else COMMON_SIZES[0]
    for width in sorted({width for *_, width in _tiles()} - {*COMMON_SIZES}):
        yield broad, 3, 3, width


def _dense_samples(causal: str, dtype: DType) -> Samples:
    """`causal` is the op's name for that flag."""
    is_causal: dict[str, Any] = {causal: True}
    yield smoke(**_operands(5, 5), **is_causal)
    yield from (core(**_operands(*sizes)) for sizes in ((3, 7), (1, 1)))
    for at, (tier, queries, keys, width) in enumerate(_tiles()):
        options = is_causal if queries == keys and at % 2 == 0 else {}
        yield tier(**_operands(queries, keys, width=width, batch=(1,)), **options)
    yield broad(**_operands(4, 4, filling=ops.const(0)), **is_causal)
    # Two keys with even shares, where little cancels and a half type's gradient is still precise.
    yield core(
        **_operands(32, 2) | {"query": normal(0, 0.1)[2, 32, 2, 8], "value": normal[2, 2, 2, 8]}
    )
    # Scores that overflow an exponential, and then ones that outweigh a finite causal mask.
    yield core(**_operands(3, 6, filling=normal(8, 0.1)))
    if dtype in ops.WIDE_FLOATS:
        yield broad(**_operands(6, 6, filling=normal(0, 200)), **is_causal).forward_only
    yield broad(**_operands(3, 4, batch=(0,)))
    yield ops.invalid(**_operands(3, 4) | {"key": normal[2, 4, 2, 16]})


def _masks(dtype: DType) -> Iterator[Tensor]:
    """For 2 sequences, 4 heads, 3 queries and 7 keys."""
    yield from (some_keys[3, 7], normal[2, 4, 3, 7], some_keys[2, 1, 1, 7], normal[1, 4, 1, 7])
    for hidden in (-10_000.0, -ops.FORMATS[dtype].max, -math.inf):
        yield late_keys(hidden)[2, 1, 3, 7]


def _scaled_dot_product_samples(dtype: DType) -> Samples:
    yield from _dense_samples("is_causal", dtype)
    for at, mask in enumerate(_masks(dtype)):
        yield (core if at < 2 else broad)(
            **_operands(3, 7, (4, 2 if at % 2 else 4)), attn_mask=mask
        )
    long = _operands(2, 200, batch=(1,))
    yield broad(**long, attn_mask=late_keys(-math.inf)[2, 200]).forward_only
    yield broad(**long, attn_mask=late_keys(-math.inf)[2, 200]).gradient_only
    yield broad(
        **_operands(3, 2), attn_mask=ops.literal([[1, 0], [0, 0], [1, 1]], DType.BOOL)
    ).forward_only
    yield core(**_operands(3, 7, (6, 2)), is_causal=True)
    yield broad(**_operands(7, 3, (3, 1)), is_causal=True)
    yield core(**_operands(3, 7), scale=0.75)
    yield from (broad(**_operands(3, 7), scale=scale).forward_only for scale in (-0.5, 0.0))
    yield broad(**_operands(3, 7, width=5) | {"value": VALUES[2, 7, 2, 3]})
    yield broad(**_operands(3, 7, (4, 2), batch=()))
    yield broad(**_operands(3, 7), dropout_p=0.5, training=False, enable_gqa=False)
    yield ops.invalid(**_operands(3, 4, (3, 2)))
    yield ops.invalid(**_operands(3, 4, (4, 2)), enable_gqa=False)


def _flash_samples(dtype: DType) -> Samples:
    yield from _dense_samples("causal", dtype)
    yield core(**_operands(3, 7), softmax_scale=0.75)
    yield broad(**_operands(3, 7), dropout=0.5, training=False)


def _flash_kernel_samples() -> Samples:
    operands = partial(_operands, width=COMMON_SIZES[0])
    yield smoke(**operands(5, 5), causal=True)
    yield from (core(**operands(*sizes)) for sizes in ((3, 7), (1, 1)))
    yield from (core(**operands(4, 4, (6, 2)), causal=True), broad(**operands(7, 3, (3, 1))))
    # Scores that overflow an exponential.
    yield core(**operands(3, 6, filling=normal(5, 0.1)))
    # One query and two keys with even shares, where a half type's gradient is still precise.
    even = {"query": normal(0, 0.1)[32, 1, 2, 32], "value": normal[32, 2, 2, 32]}
    yield core(**operands(1, 2, batch=(32,)) | even)
    yield broad(**operands(3, 7), dropout=0.5, is_test=True).forward_only
    for at, (tier, queries, keys, width) in enumerate(_fused_tiles()):
        causal = queries == keys and at % 2 == 0
        yield tier(**operands(queries, keys, width=width, batch=(1,)), causal=causal)


def _padded_samples(dtype: DType) -> Samples:
    def call(
        rows: list[int],
        columns: list[int],
        heads: tuple[int, int] = (4, 2),
        width: int = 32,
        filling: ops.Values = normal,
    ) -> dict[str, Any]:
        keys = len(columns), heads[1], max(columns), width
        return {
            "query": filling[len(rows), heads[0], max(rows), width],
            "key": filling[keys],
            "value": VALUES[keys],
            "seq_lens": lengths(rows),
            "kv_seq_lens": lengths(columns),
        }

    yield smoke(**call([5, 3], [4, 7]), causal=True)
    options = {
        "causal": [OMITTED, True],
        "scale": [OMITTED, 0.25],
        "mask": [OMITTED, normal[2, 1, 4, 6]],
    }
    yield from (core(**call([2, 4], [6, 3]), **row) for row in ops.pairwise(options))
    yield from (broad(**call([1, 3, 2], [1, 3, 2], heads)) for heads in ((1, 1), (3, 1), (6, 3)))
    yield broad(**call([3], [5]) | {"value": VALUES[1, 2, 5, 64]})
    yield core(**call([3, 2], [4, 6], filling=normal(5, 0.1)))
    for hidden in (-10_000.0, -math.inf):
        yield broad(**call([2], [200], (1, 1)), mask=late_keys(hidden)[1, 1, 2, 200])
    for at, (tier, queries, keys, width) in enumerate(_fused_tiles()):
        sizes = [queries, queries // 2 + 1], [keys // 2 + 1, keys]
        yield tier(**call(*sizes, (2, 1), width), causal=at % 2 == 0)


def _swapped(call: str, swap: str) -> str:
    """Spell a call whose operands and result have their heads before their length."""
    return swap.format(call.format(*map(swap.format, _OPERANDS)))


def _torch(query: Tensor, key: Tensor) -> str:
    is_grouped = query.shape[-2] != key.shape[-2]
    call = (
        "F.scaled_dot_product_attention({}, {}, {}, attn_mask=attn_mask, is_causal=is_causal, "
        f"scale=scale, enable_gqa={is_grouped})"
    )
    return _swapped(call, "{}.transpose(-3, -2)")


def _onnx(
    query: Tensor, key: Tensor, attn_mask: Tensor | None, is_causal: bool, scale: float | None
) -> str | None:
    """ONNX scales each operand by the root of `scale`, and broadcasts no mask over the queries."""
    is_spread = attn_mask and attn_mask.shape[-2] != query.shape[1]
    if query.ndim != 4 or is_spread or (scale is not None and scale <= 0):
        return None
    more = ", attn_mask" * bool(attn_mask) + ", scale=scale" * (scale is not None)
    call = f"op.Attention({{}}, {{}}, {{}}{more}, is_causal={int(is_causal)})"
    return _swapped(call, "op.Transpose({}, perm=[0, 2, 1, 3])")


def _error_with_scale_given(query: Array, scale: float | None, dtype: DType, **given: Any) -> Array:
    scale = scale or query.shape[-1] ** -0.5
    return _scaled_dot_product(query, scale=scale, **given).error(dtype)


_FEW_HEAD_SIZES = may_refuse(FEW_SIZES, lambda query: query.shape[-1] not in COMMON_SIZES)
# On the CPU and on a plug-in's device, Paddle's public functions call no fused kernel.
_COMPOSED_OF = ("matmul", "softmax")
_attention = partial(model_op, inputs=_OPERANDS, reason=ROUNDED_SCORES)

OPS = without_lite(
    _attention(
        "scaled_dot_product_attention",
        _scaled_dot_product,
        _scaled_dot_product_samples,
        conventions=[
            ops.Convention(
                "a query that sees no key gives NaN or zeros",
                when=lambda attn_mask: attn_mask and attn_mask.dtype is DType.BOOL,
                also=lambda out: np.where(np.isnan(out), 0, out),
            ),
            ops.Convention(
                "ONNX works out the default scale in float32",
                on="onnxruntime",
                budget=ops.Budget(scale=_error_with_scale_given, reason=ROUNDED_SCORES),
            ),
            ops.Convention(
                "ONNX Runtime wants at least one sequence",
                on="onnxruntime",
                when=lambda query: not query.size,
                may_raise=True,
            ),
            ops.refused("the function has no path for the old IR", "paddle:legacy", lambda: True),
        ],
        paddle=(
            "F.scaled_dot_product_attention(query, key, value, attn_mask=attn_mask, "
            "dropout_p=dropout_p, is_causal=is_causal, training=training, scale=scale, "
            "enable_gqa=enable_gqa)"
        ),
        torch=_torch,
        onnx=_onnx,
        aliases=("sdpa",),
        kernels=_COMPOSED_OF,
    ),
    _attention(
        "flash_attention",
        _flash,
        _flash_samples,
        conventions=[
            ops.Convention(
                "older releases have the causal softmax for GPUs only",
                on="paddle<3.3@cpu",
                when=lambda causal: causal,
                may_raise=True,
            ),
        ],
        paddle=(
            "F.flash_attention.flash_attention(query, key, value, dropout=dropout, causal=causal, "
            "training=training, softmax_scale=softmax_scale)[0]"
        ),
        kernels=_COMPOSED_OF,
    ),
    _attention(
        "flash_attn",
        _flash_kernel,
        _flash_kernel_samples,
        dtypes=KERNEL_FLOATS,
        conventions=[_FEW_HEAD_SIZES],
        paddle=(
            "paddle._C_ops.flash_attn(query, key, value, None, None, dropout, causal, False, "
            "is_test, '')[0]"
        ),
        legacy=ops.NO_CALL,
    ),
    _attention(
        "variable_length_memory_efficient_attention",
        _padded,
        _padded_samples,
        inputs=(),
        dtypes=KERNEL_FLOATS,
        conventions=[
            ops.Convention(
                "the rows of padding may hold anything",
                unspecified=lambda query, seq_lens: (
                    np.arange(query.shape[2])[:, None] >= seq_lens[..., None, None]
                ),
            ),
            _FEW_HEAD_SIZES,
        ],
        paddle=(
            f"{INCUBATE}.variable_length_memory_efficient_attention(query, key, value, seq_lens, "
            "kv_seq_lens, mask=mask, scale=scale, causal=causal)"
        ),
    ),
)
