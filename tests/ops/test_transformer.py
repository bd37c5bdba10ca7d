"""The language-model ops that torch lacks, against the same thing built from ops that it has."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from opfarm_ops.binding import as_list
from opfarm_ops.cases import case_from_id, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import HALVES, round_to, widen
from opfarm_ops.judge import judge
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import CellSpec, Check, DType
from tests.ops.sampling import EAGER

OPS = load_catalog().ops


def attend(query, key, value, mask=None, scale=None):
    """Over [heads, length, features]."""
    mask = None if mask is None else mask.expand(len(query), query.shape[1], key.shape[1])
    return functional.scaled_dot_product_attention(
        query, key, value, mask, scale=scale, enable_gqa=True
    )


def hidden_above_diagonal(query, key):
    return torch.full((query.shape[-2], key.shape[-2]), -torch.inf, dtype=query.dtype).triu(1)


def padded(query, key, value, seq_lens, kv_seq_lens, mask, scale, causal):
    out = query.new_zeros(*query.shape[:3], value.shape[3])
    for at, (rows, columns) in enumerate(torch.cat([seq_lens, kv_seq_lens], 1).tolist()):
        q, k, v = query[at, :, :rows], key[at, :, :columns], value[at, :, :columns]
        added = hidden_above_diagonal(q, k) if causal else q.new_zeros(rows, columns)
        added = added if mask is None else added + mask[at, 0, :rows, :columns]
        out[at, :, :rows] = attend(q, k, v, added, scale)
    return out


def split_token(token, bias, kv_heads, width):
    heads = (token if bias is None else token + bias.flatten()).view(-1, width)
    return heads.split([len(heads) - 2 * kv_heads, kv_heads, kv_heads])


def decoding(x, cache_kv, bias, src_mask, sequence_lengths):
    rows = []
    for at, token in enumerate(x):
        step = src_mask.shape[3] - 1 if sequence_lengths is None else int(sequence_lengths[at])
        keys, values = cache_kv[:, at, :, : step + 1]
        query, keys[:, -1], values[:, -1] = split_token(token, bias, len(keys), keys.shape[2])
        mask = None if src_mask is None else src_mask[at, :, :, : step + 1]
        rows.append(attend(query[:, None], keys, values, mask).flatten())
    return torch.stack(rows), cache_kv


def paged(qkv, key_cache, value_cache, block_tables, qkv_bias, **given):
    _, kv_heads, size, width = key_cache.shape
    rows, counts = [], given["seq_lens_this_time"].flatten().tolist()
    for at, tokens in enumerate(qkv.split(counts)):
        table = block_tables[at].tolist()
        for step, token in enumerate(tokens, int(given["seq_lens_decoder"][at])):
            slot = table[step // size], slice(None), step % size
            query, key_cache[slot], value_cache[slot] = split_token(
                token, qkv_bias, kv_heads, width
            )
            seen = [
                torch.cat([*each[table]], 1)[:, : step + 1] for each in (key_cache, value_cache)
            ]
            rows.append(attend(query[:, None], *seen).flatten())
    return torch.stack(rows), key_cache, value_cache


def rotary(q, k, v, sin, cos, position_ids, use_neox_rotary_style, time_major, rotary_emb_base):
    order = (1, 2, 0, 3) if time_major else (0, 2, 1, 3)
    batch, _, steps, width = q.permute(order).shape
    if sin is None:
        angles = torch.arange(steps)[:, None] / rotary_emb_base ** (
            torch.arange(0, width, 2) / width
        )
        tables = angles.cos(), angles.sin()
    else:
        columns = slice(0, None, 2) if use_neox_rotary_style else slice(width // 2)
        tables = [each.view(-1, width)[:, columns] for each in (cos, sin)]
    ids = torch.arange(steps).expand(batch, -1) if position_ids is None else position_ids
    turn = torch.onnx.ops.rotary_embedding
    operands = [x.permute(order) for x in (q, k, v) if x is not None]
    turned = [turn(x, *tables, ids, interleaved=use_neox_rotary_style) for x in operands]
    return [x.permute([order.index(axis) for axis in range(4)]) for x in turned]


def fused_norm(norm):
    def call(x, norm_weight, norm_bias, epsilon, begin_norm_axis, bias, residual, residual_alpha=1):
        total = x if residual is None else x + residual_alpha * residual
        total = total if bias is None else total + bias
        if norm_weight is None:
            return total
        rows = total.flatten(begin_norm_axis).float()
        out = norm(rows, rows.shape[-1:], norm_weight.float(), eps=epsilon)
        out = (out if norm_bias is None else out + norm_bias).view(x.shape)
        return out if residual is None else (out, total)

    return call


def bias_act(x, bias, act_method):
    x = x if bias is None else x + bias
    if act_method == "gelu":
        return functional.gelu(x)
    gate, value = x.chunk(2, -1)
    return (functional.silu if act_method == "swiglu" else functional.gelu)(gate) * value


def param_grad_add(x, dout, dweight, dbias, multi_precision, has_bias):
    """torch's autograd adds into the gradients that are there."""
    layer = torch.nn.Linear(x.shape[-1], dout.shape[-1])
    layer.weight.grad = None if dweight is None else dweight.T.float().contiguous()
    layer.bias.grad = None if dbias is None else dbias.float()
    layer(x.float()).backward(dout.float())
    return [layer.weight.grad.T, layer.bias.grad][: 1 + has_bias]


def in_steps(query, key, value, attn_mask=None, is_causal=False, scale=None, **_):
    """Attention in which each step is rounded to the dtype."""
    q, k, v = (x.transpose(-3, -2) for x in (query, key, value))
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = (q * (q.shape[-1] ** -0.5 if scale is None else scale)) @ k.mT
    mask = hidden_above_diagonal(q, k) if is_causal else attn_mask
    if mask is not None:
        scores = scores.where(mask, -torch.inf) if mask.dtype is torch.bool else scores + mask
    return (scores.softmax(-1) @ v).transpose(-3, -2)


def flash(query, key, value, causal, softmax_scale=None, **_):
    return in_steps(query, key, value, None, causal, softmax_scale)


IN_TORCH = {
    "scaled_dot_product_attention": in_steps,
    "flash_attention": flash,
    "flash_attn": flash,
    "variable_length_memory_efficient_attention": padded,
    "masked_multihead_attention": decoding,
    "block_multihead_attention": paged,
    "fused_rotary_position_embedding": rotary,
    "fused_rms_norm": fused_norm(functional.rms_norm),
    "fused_layer_norm": fused_norm(functional.layer_norm),
    "fused_bias_act": bias_act,
    "fused_linear_param_grad_add": param_grad_add,
}


def to_torch(array):
    dtype = getattr(torch, array.dtype.name)
    return torch.tensor(widen(array)).to(dtype)


def outputs_in_torch(prepared):
    case = prepared.case
    tensors = {name: to_torch(x) for name, x in prepared.inputs.items()}
    leaves = [tensors[name].requires_grad_() for name in case.wrt]
    outputs = as_list(IN_TORCH[case.op.name](**{**case.op.defaults, **case.arguments, **tensors}))
    dtypes = prepared.output_dtypes
    if leaves:
        upstream = [
            to_torch(dy).to(y.dtype) for dy, y in zip(prepared.upstream, outputs, strict=True)
        ]
        outputs, dtypes = torch.autograd.grad(outputs, leaves, upstream), [case.dtype] * len(leaves)
    arrays = (each.detach().double().numpy() for each in outputs)
    return [round_to(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]


def plain_cases(name, dtype, check):
    cases = cases_of(OPS[name], CellSpec(name, "", dtype, "eager", check), EAGER)
    views = {case: any(each.view for each in case.tensors.values()) for case in cases}
    return [c for c in cases if c.has_answer(EAGER) and not (c.writes or c.dy or views[c])]


@pytest.mark.parametrize("dtype", [DType.FLOAT32, *HALVES])
@pytest.mark.parametrize("name", IN_TORCH)
def test_the_op_as_torch_computes_it_in_that_dtype_passes(name, dtype):
    # torch's rotary embedding is made for exporting, and has no gradient.
    has_gradient = OPS[name].differentiable and IN_TORCH[name] is not rotary
    for check in Check if has_gradient else [Check.FORWARD]:
        cases = plain_cases(name, dtype, check)
        assert cases
        for case in cases:
            prepared = PreparedCase(case, EAGER)
            verdict = judge(prepared, outputs_in_torch(prepared))
            assert verdict.ok, f"{case.id}: {verdict.summary}"


@pytest.mark.parametrize("name", ["masked_multihead_attention", "block_multihead_attention"])
def test_one_changed_bit_in_the_untouched_part_of_a_cache_fails(name):
    prepared = PreparedCase(plain_cases(name, DType.FLOAT16, Check.FORWARD)[0], EAGER)
    outputs = [round_to(each, DType.FLOAT16) for each in prepared.outputs]
    assert judge(prepared, outputs).ok
    outputs[-1].view("u2").flat[-1] ^= 1
    assert not judge(prepared, outputs).ok


def test_offsets_that_do_not_follow_from_the_lengths_are_no_valid_call():
    case = plain_cases("block_multihead_attention", DType.FLOAT32, Check.FORWARD)[0]
    changed = replace(case, arguments={**case.arguments, "max_seq_len": 128})
    with pytest.raises(ValueError, match="the offsets"):
        assert PreparedCase(changed, EAGER).outputs


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("divides_by_stored", [False, True])
def test_a_quantizer_whose_scales_are_truncated_to_the_dtype_passes(dtype, divides_by_stored):
    """Paddle's own conversion to a half type does that on the CPU."""
    for case in plain_cases("weight_dequantize", dtype, Check.FORWARD):
        prepared, given = PreparedCase(case, EAGER), case.op.defaults | case.arguments
        weight = to_torch(prepared.inputs["weight"])
        top, rows = 2 ** (int(given["weight_dtype"][-1]) - 1) - 1, given["group_size"]
        groups = weight.float().unflatten(0, (-1, rows if rows > 0 else len(weight)))
        scales = groups.abs().amax(1, keepdim=True) / top
        spare_bits = 13 if dtype is DType.FLOAT16 else 16
        stored = (scales.view(torch.int32) >> spare_bits << spare_bits).view(torch.float32)
        levels = (groups / (stored if divides_by_stored else scales)).round().clamp(-top, top)
        verdict = judge(prepared, [round_to((levels * stored).flatten(0, 1).numpy(), dtype)])
        assert verdict.ok, f"{case.id}: {verdict.summary}"


def test_gelus_tail_passes_as_torch_computes_it_and_fails_by_tanh():
    case = case_from_id("gelu:float32(x=uniform(-6,-1)[65536])", load_catalog())
    prepared = PreparedCase(case, EAGER)
    x = to_torch(prepared.inputs["x"])
    assert judge(prepared, [functional.gelu(x).numpy()]).ok
    assert not judge(prepared, [functional.gelu(x, approximate="tanh").numpy()]).ok
