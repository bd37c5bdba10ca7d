"""Plain Paddle calls for the bugs in the plug-in's attention kernels, as in direct_calls.py.

Each head has one feature, and the value of key `j` is `j`, so a result is a mean of positions.
"""

import numpy as np
import paddle
from paddle.incubate.nn import functional as fused


def tensor(values, *shape, dtype="float32"):
    return paddle.to_tensor(np.resize(np.asarray(values, dtype), shape))


def lengths(*numbers):
    return tensor(numbers, len(numbers), 1, dtype="int32")


def padded_gives(right, scores, length=None, heads=1, kv_heads=1, causal=False):
    keys = 1, kv_heads, len(scores), 1
    operands = tensor(1, 1, heads, 1, 1), tensor(scores, *keys), tensor(range(np.prod(keys)), *keys)
    out = fused.variable_length_memory_efficient_attention(
        *operands, lengths(1), lengths(length or len(scores)), causal=causal
    )
    return np.allclose(out.numpy().ravel(), right)


def caches_its_token():
    cache = tensor(0, 2, 1, 1, 1, 1)
    fused.masked_multihead_attention(tensor([1, 2, 3], 1, 3), cache, sequence_lengths=lengths(0))
    return cache.numpy().ravel().tolist() == [2, 3]


def follows_the_block_table():
    """The second token belongs in block 2, and not in the block after the first."""
    keys, values = tensor(0, 3, 1, 1, 1), tensor(0, 3, 1, 1, 1)
    offset, starts = tensor(0, 1, dtype="int32"), tensor([0, 1], 2, dtype="int32")
    sequence = lengths(0), lengths(1), lengths(1), offset, offset, starts, starts
    table = tensor([0, 2], 1, 2, dtype="int32")
    fused.block_multihead_attention(
        tensor([1, 2, 3], 1, 3), keys, values, *sequence, table, max_seq_len=2, block_size=1
    )
    return values.numpy().ravel().tolist() == [0, 0, 3]


CALLS = {
    "causal_sees_one_ahead": lambda: padded_gives(0, [0, 0], causal=True),
    "groups_are_interleaved": lambda: padded_gives([0, 0, 1, 1], [0], heads=4, kv_heads=2),
    "key_lengths_are_ignored": lambda: padded_gives(0.5, [0, 0, 0], length=2),
    "no_max_subtraction": lambda: padded_gives(0.5, [100, 100]),
    "tiles_are_not_rescaled": lambda: padded_gives(64, [0] * 64 + [50]),
    "cache_is_not_written": caches_its_token,
    "blocks_are_consecutive": follows_the_block_table,
}
