"""Attention that keeps its keys and values in a cache. The call gives the cache back, changed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from opfarm_ops.families.transformer.scores import Attention, causal_mask


@dataclass(frozen=True)
class _Step:
    """An attention for each sequence, the caches afterwards, and which of their values are sums."""

    sequences: list[Attention]
    caches: list[Array]
    are_rounded: list[Array]

    def output(self) -> list[Array]:
        return [_by_token([each.output() for each in self.sequences]), *self.caches]

    def error(self, dtype: DType) -> list[Array]:
        errors = _by_token([each.error(dtype) for each in self.sequences])
        return [errors + _last_bit(self.output()[0], dtype), *self._cache_errors(dtype)]

    def _cache_errors(self, dtype: DType) -> list[Array]:
        pairs = zip(self.caches, self.are_rounded, strict=True)
        return [is_rounded * _last_bit(cache, dtype) for cache, is_rounded in pairs]


def _last_bit(x: Array, dtype: DType) -> Array:
    return ops.ulp(x, dtype) / ops.FORMATS[dtype].eps


def _by_token(outputs: list[Array]) -> Array:
    return np.concatenate([each[0].swapaxes(0, 1).reshape(each.shape[2], -1) for each in outputs])


def _split(qkv: Array, bias: Array | None, kv_heads: int, width: int) -> list[Array]:
    """The queries, keys and values of some tokens, each [tokens, heads, features]."""
    ops.require(qkv.ndim == 2, "a row for each token")
    ops.require(bias is None or bias.size == qkv.shape[1], "a bias for each feature")
    heads = (qkv if bias is None else qkv + bias.ravel()).reshape(len(qkv), -1, width)
    ops.require(heads.shape[1] >= 3 * kv_heads, "a query for each key")
    return np.split(heads, [-2 * kv_heads, -kv_heads], 1)


def _decoding(
    x: Array,
    cache_kv: Array,
    bias: Array | None = None,
    src_mask: Array | None = None,
    sequence_lengths: Array | None = None,
) -> _Step:
    """A new token goes after those that are cached. Without lengths, the mask tells how many."""
    parts, batch, kv_heads, _, width = cache_kv.shape
    ops.require((parts, batch) == (2, len(x)), "keys and values for each sequence")
    ops.require(bias is None or bias.shape == (3, kv_heads, width), "a bias for each head")
    queries, keys, values = _split(x, bias, kv_heads, width)
    if src_mask is not None:
        ops.require(src_mask.shape[::2] == (batch, 1), "a row of the mask for each sequence")
    if sequence_lengths is None:
        sequence_lengths = np.full((batch, 1), -1 if src_mask is None else src_mask.shape[3] - 1)
    ops.require(sequence_lengths.shape == (batch, 1), "a length for each sequence")
    ops.require(sequence_lengths.min() >= 0, "lengths, or a mask")
    cache, is_rounded, sequences = cache_kv.copy(), np.zeros(cache_kv.shape, bool), []
    for at, step in enumerate(sequence_lengths.ravel()):
        cache[:, at, :, step] = keys[at], values[at]
        is_rounded[:, at, :, step] = bias is not None
        mask = np.zeros(()) if src_mask is None else src_mask[at][..., np.arange(step + 1)]
        key, value = cache[:, at, None, :, : step + 1]
        sequences.append(Attention(queries[at, None, :, None], key, value, mask))
    return _Step(sequences, [cache], [is_rounded])


def _offsets(counts: Sequence[int], max_seq_len: int) -> dict[str, list[int]]:
    """Where the tokens of each sequence lie, packed and padded. All follow from their counts."""
    starts = [0, *itertools.accumulate(counts)]
    gaps = [at * max_seq_len - start for at, start in enumerate(starts[:-1])]
    return {
        "padding_offsets": np.repeat(gaps, counts).tolist(),
        "cum_offsets": gaps,
        "cu_seqlens": starts,
    }


def _paged(
    qkv: Array,
    key_cache: Array,
    value_cache: Array,
    seq_lens_encoder: Array,
    seq_lens_decoder: Array,
    seq_lens_this_time: Array,
    padding_offsets: Array,
    cum_offsets: Array,
    cu_seqlens: Array,
    block_tables: Array,
    max_seq_len: int,
    qkv_bias: Array | None = None,
    block_size: int = 64,
) -> _Step:
    """A sequence brings its whole prompt, or one token after those that are cached, or nothing."""
    prompts, cached, counts = seq_lens_encoder, seq_lens_decoder, seq_lens_this_time
    ops.require(counts.shape == (len(block_tables), 1), "a table for each sequence")
    ops.require(np.array_equal(counts, prompts + (cached > 0)), "a prompt or one token")
    ops.require(counts.sum() == len(qkv) and (cached + counts).max() <= max_seq_len, "the tokens")
    given = [each.tolist() for each in (padding_offsets, cum_offsets, cu_seqlens)]
    ops.require(given == [*_offsets(counts.ravel().tolist(), max_seq_len).values()], "the offsets")
    ops.require(len(np.unique(block_tables)) == block_tables.size, "blocks that are not shared")
    ops.require(block_tables.max() < len(key_cache), "blocks that exist")
    caches = np.stack([key_cache, value_cache])
    _, _, kv_heads, slots, width = caches.shape
    ops.require(slots == block_size, "blocks of that size")
    queries, keys, values = _split(qkv, qkv_bias, kv_heads, width)
    is_rounded, sequences = np.zeros(caches.shape, bool), []
    for at in np.flatnonzero(counts):
        tokens, first = slice(*cu_seqlens[at : at + 2]), cached[at, 0]
        pages, slot = np.divmod(np.arange(first + counts[at, 0]), block_size)
        block = block_tables[at, pages]
        new = np.s_[:, block[first:], :, slot[first:]]
        caches[new] = np.stack([keys[tokens], values[tokens]], 1)
        is_rounded[new] = qkv_bias is not None
        key, value = caches[:, block, :, slot].transpose(1, 2, 0, 3)[:, None]
        mask = np.zeros(()) if first else causal_mask(len(slot), len(slot))
        sequences.append(Attention(queries[tokens].swapaxes(0, 1)[None], key, value, mask))
    return _Step(sequences, list(caches), list(is_rounded))


def _longest(seq_lens_encoder: Array, seq_lens_decoder: Array, batch_size: Array) -> list[Array]:
    """`batch_size` has an element for each sequence in use. Its values mean nothing."""
    ops.require(seq_lens_encoder.shape == seq_lens_decoder.shape, "two lengths for each sequence")
    ops.require(0 < len(batch_size) <= len(seq_lens_encoder), "a batch within the lengths")
    used = seq_lens_encoder[: len(batch_size)], seq_lens_decoder[: len(batch_size)]
    return [each.max().reshape(1) for each in used]


def _decoding_samples() -> Samples:
    def call(
        steps: list[int], room: int, heads: tuple[int, int] = (2, 2), width: int = 32
    ) -> dict[str, Any]:
        return {
            "x": VALUES[len(steps), (heads[0] + 2 * heads[1]) * width],
            "cache_kv": VALUES[2, len(steps), heads[1], room, width],
            "sequence_lengths": lengths(steps),
        }

    yield smoke(**call([3, 6], 8))
    yield core(**call([0, 7, 1], 8, (4, 2)))
    yield core(**call([5, 2], 7), bias=normal[3, 2, 32], src_mask=normal[2, 1, 1, 6])
    yield core(**call([4, 4], 7) | {"sequence_lengths": OMITTED}, src_mask=normal[2, 2, 1, 5])
    yield broad(**call([2, 3], 5, (3, 1), 8))
    yield broad(**call([5], 6) | {"x": normal(20, 0.1)[1, 192]})
    yield broad(**call([31, 32, 33], 40, (2, 1), 128))
    yield broad(**call([127, 128, 64], 129, (2, 1), 64))
    yield broad(**call([1030], 1040, (1, 1)))
    yield ops.thorough(**call([4095, 2048], 4096, (8, 2), 128))


@ops.values(dtype=DType.INT32)
def blocks(draw: ops.Draw, extent: int) -> Array:
    """Blocks of a cache that has this many, in any order and none twice."""
    return draw.order(extent)[: draw.size]


def _paged_call(
    prompts: list[int], cached: list[int], heads: tuple[int, int], block_size: int, width: int = 32
) -> dict[str, Any]:
    counts = [prompt + bool(before) for prompt, before in zip(prompts, cached, strict=True)]
    pages = max(*prompts, *cached) // block_size + 1
    cache = VALUES[len(counts) * pages + 1, heads[1], block_size, width]
    offsets = _offsets(counts, pages * block_size)
    return {
        "qkv": VALUES[sum(counts), (heads[0] + 2 * heads[1]) * width],
        "key_cache": cache,
        "value_cache": cache,
        "seq_lens_encoder": lengths(prompts),
        "seq_lens_decoder": lengths(cached),
        "seq_lens_this_time": lengths(counts),
        **{name: ops.literal(each, DType.INT32) for name, each in offsets.items()},
        "block_tables": blocks(cache.shape[0])[len(counts), pages],
        "max_seq_len": pages * block_size,
        "block_size": OMITTED if block_size == 64 else block_size,
    }


def _paged_samples() -> Samples:
    yield smoke(**_paged_call([5, 0], [0, 37], (2, 1), 32))
    yield core(**_paged_call([35, 2], [0, 0], (4, 2), 32))
    yield core(**_paged_call([0, 0, 0], [63, 64, 1], (1, 1), 64))
    yield core(**_paged_call([0, 0, 3], [4, 0, 0], (2, 2), 32), qkv_bias=normal[192])
    yield broad(**_paged_call([6, 0, 1], [0, 9, 0], (4, 2), 4, 8))
    yield broad(**_paged_call([129], [0], (2, 1), 128, 64))
    yield broad(**_paged_call([0], [300], (3, 1), 32, 128))
    yield ops.thorough(**_paged_call([0, 257], [2047, 0], (8, 2), 64, 128))


def _longest_samples() -> Iterator[ops.Sample]:
    def call(room: int, batch: int, filling: ops.Values) -> dict[str, Tensor]:
        both = dict.fromkeys(("seq_lens_encoder", "seq_lens_decoder"), filling[room, 1])
        return both | {"batch_size": ops.const(1)[batch]}

    some = ops.integers(0, 100_000)
    yield smoke(**call(5, 5, some))
    yield from (core(**call(1, 1, some)), core(**call(3, 3, ops.const(0))))
    yield core(**call(9, 8, ops.planted(some, 200_000, -1)))
    yield from (broad(**call(n, n, ops.planted(some, 200_000, -1))) for n in (128, 129, 1025))


def _cached(name: str, model: ops.Formula, samples: ops.Formula, **more: Any) -> ops.Op:
    """What a call leaves in a cache is exact, unless it has had a bias added."""
    op = model_op(name, model, samples, (), ROUNDED_SCORES, dtypes=KERNEL_FLOATS, **more)
    assert isinstance(op.budget, ops.Budget)
    return replace(op, budget=replace(op.budget, ulps=0, half_ulps=0))


OPS = without_lite(
    _cached(
        "masked_multihead_attention",
        _decoding,
        _decoding_samples,
        conventions=[
            may_refuse(FEW_SIZES, lambda cache_kv: cache_kv.shape[-1] not in COMMON_SIZES)
        ],
        paddle=(
            f"(lambda cache: [{INCUBATE}.masked_multihead_attention(x, cache, bias=bias, "
            "src_mask=src_mask, sequence_lengths=sequence_lengths)[0], cache])(cache_kv.clone())"
        ),
    ),
    _cached(
        "block_multihead_attention",
        _paged,
        _paged_samples,
        conventions=[
            may_refuse(FEW_SIZES, lambda key_cache: not {*key_cache.shape[2:]} <= {*COMMON_SIZES})
        ],
        # A kernel may use `qkv` as its workspace.
        paddle=(
            f"(lambda keys, values: [{INCUBATE}.block_multihead_attention(qkv.clone(), keys, "
            "values, seq_lens_encoder, seq_lens_decoder, seq_lens_this_time, padding_offsets, "
            "cum_offsets, cu_seqlens, cu_seqlens, block_tables, qkv_bias=qkv_bias, "
            "max_seq_len=max_seq_len, block_size=block_size)[0], keys, values])"
            "(key_cache.clone(), value_cache.clone())"
        ),
    ),
    ops.Op(
        "blha_get_max_len",
        _longest,
        _longest_samples,
        dtypes=(DType.INT32,),
        budget=ops.EXACT,
        paddle=f"{INCUBATE}.blha_get_max_len(seq_lens_encoder, seq_lens_decoder, batch_size)",
    ),
)
