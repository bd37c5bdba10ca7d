// Optional kernels: flash attention, attention over padded batches, over a cache and over a paged
// cache, and rotary embedding.

#include "transformer.h"

namespace standin::transformer {

// One key that a query sees, its value, and what a mask adds to its score.
struct Seen {
  const Real *key, *value;
  Real mask = 0;
};

// One row of attention.
struct Attend {
  void operator()(const Real* query, const std::vector<Seen>& seen, Real* out) const {
    Reals scores;
    for (const Seen& each : seen) {
      scores.push_back(scale * std::inner_product(query, query + width, each.key, Real{0}) + each.mask);
    }
    if (scores.empty()) return;
    const Real peak = *std::max_element(scores.begin(), scores.end());
    Real total = 0, running_peak = -INFINITY;
    std::fill_n(out, value_width, 0);
    for (size_t j = 0; j < seen.size(); ++j) {
      if (forgets_rescaling && j % 64 == 0) {
        const auto end = scores.begin() + std::min(j + 64, scores.size());
        running_peak = std::max(running_peak, *std::max_element(scores.begin() + j, end));
      }
      const Real weight = keeps_peak ? std::exp(static_cast<float>(scores[j]))
                                     : std::exp(scores[j] - (forgets_rescaling ? running_peak : peak));
      total += weight;
      for (int64_t d = 0; d < value_width; ++d) out[d] += weight * seen[j].value[d];
    }
    for (int64_t d = 0; d < value_width; ++d) out[d] /= total;
  }

  int64_t width, value_width;
  Real scale;
  bool keeps_peak = false, forgets_rescaling = false;
};

// The query that row `i` reads. With the bug, the kernel is built for a few head sizes only, and
// each tile of 128 queries reads the first tile.
inline int64_t QueryOf(int64_t i, int64_t width, bool rereads_first_tile) {
  Lacks(rereads_first_tile && width != 32 && width != 64 && width != 128, "such head size");
  return rereads_first_tile ? i % 128 : i;
}

// Calls `visit(query, keys)` for each row of [batch, length, heads, features], with the offsets of
// the query and of the keys that it sees.
template <typename Visit>
void ForFlashRows(const Tensor& q, const Tensor& k, bool causal, Visit visit) {
  const int64_t rows = Extent(q, 1), heads = Extent(q, 2), width = Extent(q, 3);
  const int64_t columns = Extent(k, 1), kv_heads = Extent(k, 2);
  Require(width == Extent(k, 3), "The head sizes differ.");
  for (int64_t row = 0; row < Extent(q, 0) * rows * heads; ++row) {
    const int64_t batch = row / heads / rows, i = row / heads % rows, kv_head = row % heads / (heads / kv_heads);
    std::vector<int64_t> keys;
    for (int64_t j = 0; j < (causal ? i + 1 + columns - rows : columns); ++j) {
      keys.push_back(((batch * columns + j) * kv_heads + kv_head) * width);
    }
    visit(row * width, keys);
  }
}

template <typename T, typename Context>
void FlashKernel(const Context& context, const Tensor& query, const Tensor& key, const Tensor& value,
                 const Optional&, const Optional& mask, float dropout, bool causal, bool return_softmax,
                 bool is_test, Text, Tensor* out, Tensor*, Tensor* softmax_lse, Tensor* seed_offset) {
  Lacks(mask || return_softmax || (dropout && !is_test), "mask or dropout");
  const int64_t width = Extent(query, 3), stride = Extent(query, 2) * width;
  const bool rereads = HasBug(context, "flash_attn", "rereads_first_query_tile");
  const Attend attend{width, width, 1 / std::sqrt(Real(width))};
  const Reals q = Read<T>(query), k = Read<T>(key), v = Read<T>(value);
  Reals result(q.size());
  ForFlashRows(query, key, causal, [&](int64_t at, const std::vector<int64_t>& keys) {
    std::vector<Seen> seen;
    for (int64_t each : keys) seen.push_back({&k[each], &v[each]});
    const int64_t i = at / stride % Extent(query, 1);
    attend(&q[at + (QueryOf(i, width, rereads) - i) * stride], seen, &result[at]);
  });
  Write<T>(context, result, out);
  // The gradient's kernel works the shares out again, and reads neither.
  Write<float>(context, Reals(softmax_lse->numel()), softmax_lse);
  Write<int64_t>(context, Reals(2), &seed_offset->Resize({2}));
}

template <typename T, typename Context>
void FlashGradKernel(const Context& context, const Tensor& query, const Tensor& key, const Tensor& value,
                     const Tensor&, const Tensor&, const Tensor&, const Optional&, const Tensor& out_grad,
                     float, bool causal, Tensor* query_grad, Tensor* key_grad, Tensor* value_grad) {
  const int64_t width = Extent(query, 3);
  const Real scale = 1 / std::sqrt(Real(width));
  const bool masks = causal && !HasBug(context, "flash_attn_grad", "causal_is_ignored");
  const Reals q = Read<T>(query), k = Read<T>(key), v = Read<T>(value), dy = Read<T>(out_grad);
  Reals dq(q.size()), dk(k.size()), dv(v.size());
  const auto dot = [&](const Real& a, const Real& b) { return std::inner_product(&a, &a + width, &b, Real{0}); };
  ForFlashRows(query, key, masks, [&](int64_t at, const std::vector<int64_t>& keys) {
    Real peak = -INFINITY, total = 0, mean = 0;
    Reals weights, slopes;
    for (int64_t each : keys) {
      peak = std::max(peak, weights.emplace_back(scale * dot(q[at], k[each])));
      slopes.push_back(dot(dy[at], v[each]));
    }
    for (Real& weight : weights) total += weight = std::exp(weight - peak);
    for (size_t j = 0; j < keys.size(); ++j) mean += weights[j] / total * slopes[j];
    for (size_t j = 0; j < keys.size(); ++j) {
      const Real share = weights[j] / total, slope = scale * share * (slopes[j] - mean);
      for (int64_t d = 0; d < width; ++d) {
        dq[at + d] += slope * k[keys[j] + d];
        dk[keys[j] + d] += slope * q[at + d];
        dv[keys[j] + d] += share * dy[at + d];
      }
    }
  });
  Write<T>(context, dq, query_grad);
  Write<T>(context, dk, key_grad);
  Write<T>(context, dv, value_grad);
}

template <typename T, typename Context>
void PaddedAttentionKernel(const Context& context, const Tensor& query, const Tensor& key,
                           const Tensor& value, const Tensor& seq_lens, const Tensor& kv_seq_lens,
                           const Optional& mask, float scale, bool causal, int pre_cache_length,
                           Tensor* out) {
  const auto has = [&](const char* bug) {
    return HasBug(context, "variable_length_memory_efficient_attention", bug);
  };
  Lacks(pre_cache_length, "prefix cache");
  const int64_t heads = Extent(query, 1), rows = Extent(query, 2), width = Extent(query, 3);
  const int64_t kv_heads = Extent(key, 1), columns = Extent(key, 2), value_width = Extent(value, 3);
  const Attend attend{width, value_width, scale, has("no_max_subtraction"), has("tiles_are_not_rescaled")};
  const bool interleaves = has("groups_are_interleaved"), reads_padding = has("key_lengths_are_ignored");
  const int64_t ahead = has("causal_sees_one_ahead");
  const bool rereads = has("rereads_first_query_tile");
  const Reals q = Read<T>(query), k = Read<T>(key), v = Read<T>(value);
  const Reals added = mask ? Read<T>(*mask) : Reals();
  Reals result(out->numel());
  for (int64_t row = 0; row < Extent(query, 0) * heads * rows; ++row) {
    const int64_t batch = row / rows / heads, head = row / rows % heads, i = row % rows;
    if (i >= seq_lens.data<int>()[batch]) continue;
    const int64_t kv_head = interleaves ? head % kv_heads : head / (heads / kv_heads);
    int64_t end = reads_padding ? columns : kv_seq_lens.data<int>()[batch];
    if (causal) end = std::min(end, i + 1 + ahead);
    std::vector<Seen> seen;
    for (int64_t j = 0; j < end; ++j) {
      const int64_t at = (batch * kv_heads + kv_head) * columns + j;
      const Real extra = mask ? added[(batch * rows + i) * columns + j] : 0;
      seen.push_back({&k[at * width], &v[at * value_width], extra});
    }
    attend(&q[(row - i + QueryOf(i, width, rereads)) * width], seen, &result[row * value_width]);
  }
  Write<T>(context, result, out);
}

// A token's row holds its heads of queries, then of keys, then of values.
template <typename T>
Reals BiasedTokens(const Tensor& qkv, const Optional& bias) {
  Reals tokens = Read<T>(qkv);
  const Reals shifts = Read<T>(bias, Extent(qkv, -1), 0);
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = Rounded<T>(tokens[i] + shifts[i % shifts.size()]);
  return tokens;
}

template <typename T, typename Context>
void DecodingKernel(const Context& context, const Tensor& x, const Tensor& cache_kv,
                    const Optional& bias, const Optional& src_mask, const Optional& cum_offsets,
                    const Optional& sequence_lengths, const Optional& rotary, const Optional& beams,
                    const Optional& qkv_scale, const Optional& shift, const Optional& smooth, int,
                    int, bool, Text, float out_scale, int, float, float, Tensor* out,
                    Tensor* cache_out, Tensor*) {
  Lacks(cum_offsets || rotary || beams, "offsets, rotation or beams");
  Lacks(qkv_scale || shift || smooth || out_scale > 0, "quantization");
  Require(src_mask || sequence_lengths, "Neither a mask nor lengths give the step.");
  const int64_t batches = Extent(x, 0), kv_heads = Extent(cache_kv, 2), room = Extent(cache_kv, 3);
  const int64_t width = Extent(cache_kv, 4), heads = Extent(x, 1) / width - 2 * kv_heads;
  const Reals tokens = BiasedTokens<T>(x, bias), added = src_mask ? Read<T>(*src_mask) : Reals();
  Reals cache = Read<T>(cache_kv), result(out->numel());
  const auto slot = [&](int64_t part, int64_t batch, int64_t head, int64_t step) {
    return &cache[(((part * batches + batch) * kv_heads + head) * room + step) * width];
  };
  const Attend attend{width, width, 1 / std::sqrt(Real(width))};
  for (int64_t batch = 0; batch < batches; ++batch) {
    const Real* token = &tokens[batch * Extent(x, 1)];
    const int64_t step = sequence_lengths ? sequence_lengths->data<int>()[batch] : Extent(*src_mask, 3) - 1;
    for (int64_t at = 0; at < 2 * kv_heads; ++at) {
      std::copy_n(token + (heads + at) * width, width, slot(at / kv_heads, batch, at % kv_heads, step));
    }
    for (int64_t head = 0; head < heads; ++head) {
      const int64_t kv_head = head / (heads / kv_heads);
      std::vector<Seen> seen;
      for (int64_t j = 0; j <= step; ++j) {
        seen.push_back({slot(0, batch, kv_head, j), slot(1, batch, kv_head, j)});
        if (!src_mask) continue;
        const int64_t masks = Extent(*src_mask, 1);
        seen.back().mask = added[(batch * masks + head % masks) * Extent(*src_mask, 3) + j];
      }
      attend(token + head * width, seen, &result[(batch * heads + head) * width]);
    }
  }
  Write<T>(context, result, out);
  if (!HasBug(context, "masked_multihead_attention", "cache_is_not_written")) {
    Write<T>(context, cache, cache_out);
  }
}

template <typename T, typename Context>
void PagedAttentionKernel(
    const Context& context, const Tensor& qkv, const Tensor& key_cache, const Tensor& value_cache,
    const Tensor& seq_lens_encoder, const Tensor& seq_lens_decoder, const Tensor& seq_lens_this_time,
    const Tensor& padding_offsets, const Tensor&, const Tensor&, const Tensor&,
    const Tensor& block_tables, const Optional& pre_keys, const Optional&, const Optional& rotary,
    const Optional& mask, const Optional& tgt_mask, const Optional& key_scales, const Optional&,
    const Optional&, const Optional&, const Optional& qkv_scale, const Optional& bias,
    const Optional& shift, const Optional&, const Optional&, const Optional&, int max_seq_len,
    int block_size, bool, bool, int, float, float, float out_scale, Text, float, Tensor* out,
    Tensor*, Tensor* key_cache_out, Tensor* value_cache_out) {
  Lacks(pre_keys || rotary || mask || tgt_mask, "prefix cache, rotation or masks");
  Lacks(key_scales || qkv_scale || shift || out_scale > 0, "quantization");
  const int64_t kv_heads = Extent(key_cache, 1), width = Extent(key_cache, 3);
  const int64_t heads = Extent(qkv, 1) / width - 2 * kv_heads, pages = Extent(block_tables, 1);
  const bool runs_on = HasBug(context, "block_multihead_attention", "blocks_are_consecutive");
  const Reals tokens = BiasedTokens<T>(qkv, bias);
  Reals keys = Read<T>(key_cache), values = Read<T>(value_cache), result(out->numel());
  const Attend attend{width, width, 1 / std::sqrt(Real(width))};
  // Each token is cached before it attends, so a prompt is causal.
  for (int64_t token = 0; token < Extent(qkv, 0); ++token) {
    const int64_t padded = token + padding_offsets.data<int>()[token], batch = padded / max_seq_len;
    const bool is_prompt = seq_lens_encoder.data<int>()[batch];
    const int64_t step = is_prompt ? padded % max_seq_len : seq_lens_decoder.data<int>()[batch];
    const int* table = block_tables.data<int>() + batch * pages;
    const auto slot = [&](int64_t head, int64_t j) {
      const int64_t block = runs_on ? (table[0] + j / block_size) % Extent(key_cache, 0) : table[j / block_size];
      return ((block * kv_heads + head) * block_size + j % block_size) * width;
    };
    const Real* row = &tokens[token * Extent(qkv, 1)];
    for (int64_t head = 0; head < kv_heads; ++head) {
      std::copy_n(row + (heads + head) * width, width, &keys[slot(head, step)]);
      std::copy_n(row + (heads + kv_heads + head) * width, width, &values[slot(head, step)]);
    }
    for (int64_t head = 0; head < heads; ++head) {
      std::vector<Seen> seen;
      for (int64_t j = 0; j <= step; ++j) {
        const int64_t at = slot(head / (heads / kv_heads), j);
        seen.push_back({&keys[at], &values[at]});
      }
      attend(row + head * width, seen, &result[(token * heads + head) * width]);
    }
  }
  Write<T>(context, result, out);
  Write<T>(context, keys, key_cache_out);
  Write<T>(context, values, value_cache_out);
}

template <typename T, typename Context>
void LongestKernel(const Context& context, const Tensor& encoder, const Tensor& decoder,
                   const Tensor& batch_size, Tensor* encoder_out, Tensor* decoder_out) {
  for (const auto [lengths, out] : {std::pair(&encoder, encoder_out), std::pair(&decoder, decoder_out)}) {
    const T* first = lengths->template data<T>();
    *context.template Alloc<T>(out) = *std::max_element(first, first + Extent(batch_size, 0));
  }
}

// Turns each pair of features by its angle, or back by it if `direction` is -1.
template <typename T>
struct Rotation {
  void operator()(const Tensor& x, Tensor* out) const {
    const int64_t width = Extent(x, 3), half = width / 2, heads = Extent(x, 2);
    const int64_t steps = Extent(x, time_major ? 0 : 1), inner = Extent(x, 1);
    Require(width % 2 == 0, "The head size is odd.");
    Reals values = Read<T>(x);
    for (int64_t pair = 0; pair < x.numel() / 2; ++pair) {
      const int64_t row = pair / half, token = row / heads, i = pair % half;
      const int64_t step = time_major ? token / inner : token % inner;
      const int64_t batch = time_major ? token % inner : token / inner;
      const int64_t position = positions ? positions->data<int64_t>()[batch * steps + step] : step;
      const int64_t first = adjacent ? 2 * i : i, second = adjacent ? first + 1 : first + half;
      const Real angle = position / std::pow(Real(base), Real(i) / half);
      const Real s = direction * (sin ? At<T>(*sin, position * width + first) : std::sin(angle));
      const Real c = cos ? At<T>(*cos, position * width + first) : std::cos(angle);
      Real &a = values[row * width + first], &b = values[row * width + second];
      std::tie(a, b) = std::pair(a * c - b * s, b * c + a * s);
    }
    Write<T>(context, values, out);
  }

  const Context& context;
  const Optional &sin, &cos, &positions;
  bool adjacent, time_major;
  float base;
  int direction;
};

template <typename T, typename Context>
void RotaryKernel(const Context& context, const Tensor& q, const Optional& k, const Optional& v,
                  const Optional& sin, const Optional& cos, const Optional& positions, bool adjacent,
                  bool time_major, float base, Tensor* q_out, Tensor* k_out, Tensor* v_out) {
  const Rotation<T> rotate{context, sin, cos, positions, adjacent, time_major, base, 1};
  rotate(q, q_out);
  if (k) rotate(*k, k_out);
  if (v) rotate(*v, v_out);
}

template <typename T, typename Context>
void RotaryGradKernel(const Context& context, const Optional& sin, const Optional& cos,
                      const Optional& positions, const Tensor& q, const Optional& k,
                      const Optional& v, bool adjacent, bool time_major, float base, Tensor* dq,
                      Tensor* dk, Tensor* dv) {
  const Rotation<T> rotate{context, sin, cos, positions, adjacent, time_major, base, -1};
  rotate(q, dq);
  if (k) rotate(*k, dk);
  if (v) rotate(*v, dv);
}

// A case hands its caches over as copies. The device's own assign has no half types, and a program
// calls assign_raw.
template <typename T, typename Context>
void CloneKernel(const Context& context, const Tensor& x, Tensor* out) {
  FillFirst<T>(context, x.numel(), out, [&](int64_t i) { return x.data<T>()[i]; });
}

template <typename T, typename Context>
void AssignRawKernel(const Context& context, const Optional& x, Tensor* out) {
  CloneKernel<T>(context, *x, out);
}

}  // namespace standin::transformer

TRANSFORMER_KERNEL(flash_attn, FlashKernel) {
  kernel->OutputAt(2).SetDataType(phi::DataType::FLOAT32);
  kernel->OutputAt(3).SetDataType(phi::DataType::INT64);
}
TRANSFORMER_KERNEL(flash_attn_grad, FlashGradKernel) {}
TRANSFORMER_KERNEL(variable_length_memory_efficient_attention, PaddedAttentionKernel) {}
TRANSFORMER_KERNEL(masked_multihead_attention, DecodingKernel) {}
TRANSFORMER_KERNEL(block_multihead_attention, PagedAttentionKernel) {}
WIDE_KERNEL(blha_get_max_len, transformer::LongestKernel, int) {}
TRANSFORMER_KERNEL(fused_rotary_position_embedding, RotaryKernel) {}
TRANSFORMER_KERNEL(fused_rotary_position_embedding_grad, RotaryGradKernel) {}
TRANSFORMER_KERNEL(assign_raw, AssignRawKernel) {}
// ANY means ALL_LAYOUT. Under that name, the macro's symbols would be those of the other assign.
PD_REGISTER_PLUGIN_KERNEL(assign, standin, ANY, standin::transformer::CloneKernel,
                          phi::dtype::float16, phi::dtype::bfloat16) {}

static const bool half_assign_is_settled = [] {
  if (std::getenv("STANDIN_OPTIONAL_KERNELS")) return true;
  auto& kernels = phi::CustomKernelMap::Instance().Kernels()["assign"];
  for (auto at = kernels.begin(); at != kernels.end();) {
    at = phi::SizeOf(at->first.dtype()) == 2 ? kernels.erase(at) : std::next(at);
  }
  return true;
}();

static const bool attention_kernels_are_settled = standin::transformer::MakeOptional(
    {"variable_length_memory_efficient_attention", "masked_multihead_attention",
     "block_multihead_attention", "blha_get_max_len", "fused_rotary_position_embedding",
     "fused_rotary_position_embedding_grad", "assign_raw", "flash_attn", "flash_attn_grad"});
