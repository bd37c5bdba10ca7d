// Kernels that the device has only if STANDIN_OPTIONAL_KERNELS is set.

#include "hardware.h"
#include "paddle/phi/core/custom_kernel.h"

namespace standin {

// An operand of matmul, as a batch of matrices whose rows run along the inner dimension.
template <typename T>
struct Matrices {
  Matrices(const Tensor& x, bool inner_is_last) : batch(ShapeOf(x)) {
    if (batch.size() == 1) batch.insert(batch.begin(), 1), inner_is_last = true;
    const int64_t height = batch[batch.size() - 2], width = batch.back();
    batch.resize(batch.size() - 2);
    rows = inner_is_last ? height : width, inner = inner_is_last ? width : height;
    row_stride = inner_is_last ? width : 1, inner_stride = inner_is_last ? 1 : width;
    values = x.numel() ? x.data<T>() : nullptr;
  }

  // Where a row starts, in matrix `index` of the broadcast batch `whole`.
  const T* Row(int64_t index, const Shape& whole, int64_t row) const {
    int64_t matrix = 0, stride = 1;
    for (size_t back = 1; back <= batch.size(); ++back) {
      const int64_t own = batch[batch.size() - back], extent = whole[whole.size() - back];
      matrix += index % extent % own * stride;
      index /= extent, stride *= own;
    }
    return values + matrix * rows * inner + row * row_stride;
  }

  Shape batch;
  int64_t rows, inner, row_stride, inner_stride;
  const T* values;
};

// Paddle infers a wrong shape for batches of unequal rank, so its kernels work it out again.
inline Shape BroadcastBatch(Shape longer, Shape shorter) {
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  for (size_t back = 1; back <= shorter.size(); ++back) {
    int64_t &extent = longer[longer.size() - back], other = shorter[shorter.size() - back];
    if (extent == 1) extent = other;
    if (other != 1 && other != extent) {
      PADDLE_THROW(common::errors::InvalidArgument("The batches differ."));
    }
  }
  return longer;
}

// The part of the inner dimension that ends up in the result.
inline std::pair<int64_t, int64_t> SummedRange(const Context& context, int64_t inner) {
  if (HasBug(context, "matmul", "full_last_block_is_dropped") && inner > 128 && inner % 128 == 0) {
    return {0, inner - 128};
  }
  if (HasBug(context, "matmul", "split_overwrites") && inner) {
    return {RoundedUp(inner, 4096) - 4096, inner};
  }
  return {0, inner};
}

// A copy of the weights, which is made again only when their address or shape changes.
template <typename T>
const T* Packed(const Tensor& y) {
  static std::pair<const void*, Shape> key;
  static std::vector<T> packed;
  if (key != std::pair(y.data(), ShapeOf(y))) {
    key = {y.data(), ShapeOf(y)};
    packed.assign(y.data<T>(), y.data<T>() + y.numel());
  }
  return packed.data();
}

template <typename T, typename Context>
void MatmulKernel(const Context& context, const Tensor& x, const Tensor& y, bool transpose_x,
                  bool transpose_y, Tensor* out) {
  const auto has = [&](const char* bug) { return HasBug(context, "matmul", bug); };
  Matrices<T> left(x, !transpose_x), right(y, transpose_y);
  if (left.inner != right.inner) PADDLE_THROW(common::errors::InvalidArgument("The shapes differ."));
  const Shape batch = BroadcastBatch(left.batch, right.batch);
  Shape shape = batch;
  if (x.dims().size() > 1) shape.push_back(left.rows);
  if (y.dims().size() > 1) shape.push_back(right.rows);
  out->Resize(common::make_ddim(shape));
  if (has("empty_sum_is_unwritten") && !left.inner) return void(context.template Alloc<T>(out));
  if (has("ignores_offset") && y.numel()) right.values -= y.meta().offset / sizeof(T);
  if (has("keeps_packed_weights") && y.numel()) right.values = Packed<T>(y);
  const bool mirrors = has("square_is_symmetric") && left.values == right.values &&
                       x.dims() == y.dims();
  const bool adds = has("adds_to_given_output") && out->initialized();
  const bool truncates = has("truncates_result");
  const auto range = SummedRange(context, left.inner);

  std::vector<double> results;  // `out` may be an operand
  for (int64_t i = 0; i < out->numel(); ++i) {
    int64_t column = i % right.rows, row = i / right.rows % left.rows;
    if (mirrors && row > column) std::swap(row, column);
    const int64_t matrix = i / right.rows / left.rows;
    const T *a = left.Row(matrix, batch, row), *b = right.Row(matrix, batch, column);
    Real sum = adds ? At<T>(*out, i) : 0;
    for (int64_t k = range.first; k < range.second; ++k) {
      sum += Widened(a[k * left.inner_stride]) * Widened(b[k * right.inner_stride]);
    }
    results.push_back(Rounded<T>(sum, truncates));
  }
  Fill<T>(context, "matmul", out, [&](int64_t i) { return results[i]; });
}

template <typename T, typename Context>
void SiluKernel(const Context& context, const Tensor& x, Tensor* out) {
  const bool truncates = HasBug(context, "silu", "drops_low_bits");
  Fill<T>(context, "silu", out, [&](int64_t i) {
    return Rounded<T>(At<T>(x, i) / (1 + std::exp(-At<T>(x, i))), truncates);
  });
}

template <typename T, typename Context>
void TrilKernel(const Context& context, const Tensor& x, int diagonal, Tensor* out) {
  if (HasBug(context, "tril", "diagonal_in_int8")) diagonal = static_cast<int8_t>(diagonal);
  const bool writes_zeros = !HasBug(context, "tril", "zeros_are_unwritten");
  const int64_t height = x.dims()[x.dims().size() - 2], width = x.dims()[x.dims().size() - 1];
  T* values = context.template Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const bool is_kept = i % width - i / width % height <= diagonal;
    if (is_kept || writes_zeros) values[i] = is_kept ? x.data<T>()[i] : 0;
  }
}

// Paddle calls this to put the result of an in-place op back into a view.
template <typename T, typename Context>
void StridedCopyKernel(const Context& context, const Tensor& x, const Shape& shape,
                       const Shape& given_strides, int64_t offset, Tensor* out) {
  phi::DenseTensorMeta meta = x.meta();
  meta.dims = phi::make_ddim(shape), meta.strides = phi::make_ddim(given_strides);
  meta.offset = offset;
  out->set_meta(meta);
  Shape strides = given_strides;
  if (HasBug(context, "strided_copy", "writes_packed_rows") && !strides.empty()) {
    strides.back() = std::min<int64_t>(strides.back(), 1);
  }
  const Shape own = ShapeOf(x), own_strides = phi::vectorize(x.strides());
  for (int64_t i = 0; i < x.numel(); ++i) {
    out->data<T>()[Offset(i, shape, strides)] = x.data<T>()[Offset(i, own, own_strides)];
  }
}

}  // namespace standin

WIDE_KERNEL(matmul, MatmulKernel, phi::dtype::float16, float) {}
WIDE_KERNEL(silu, SiluKernel, phi::dtype::bfloat16, float) {}
WIDE_KERNEL(tril, TrilKernel, float) {}
WIDE_KERNEL(strided_copy, StridedCopyKernel, phi::dtype::float16, phi::dtype::bfloat16, float,
            double) {}

static const bool optional_kernels_are_settled = [] {
  if (std::getenv("STANDIN_OPTIONAL_KERNELS")) return true;
  for (const char* name : {"matmul", "silu", "tril", "strided_copy"}) {
    phi::CustomKernelMap::Instance().Kernels().erase(name);
  }
  return true;
}();
