// Kernels that only move elements, whatever their dtype.

#include <set>

#include "hardware.h"

namespace standin {

// Fills `out` with a view of `x` that has this shape, these strides and this first element.
void CopyView(const Context& context, const Tensor& x, const Shape& shape, const Shape& strides,
              int64_t first, Tensor* out) {
  const Tensor kept = x;  // `out` may be `x`
  const int64_t size = phi::SizeOf(x.dtype());
  char* to = static_cast<char*>(context.Alloc(out, x.dtype()));
  for (int64_t i = 0; i < out->numel(); ++i) {
    const char* from = static_cast<const char*>(kept.data());
    std::memmove(to + i * size, from + (first + Offset(i, shape, strides)) * size, size);
  }
}

template <typename T, typename Context>
void ContiguousKernel(const Context& context, const Tensor& x, Tensor* out) {
  const Tensor view = x;
  Shape strides = phi::vectorize(x.strides());
  if (HasBug(context, "contiguous", "packed_rows") && strides.size() > 2 && strides.back() > 1) {
    strides.back() = 1;
  }
  if (HasBug(context, "contiguous", "zero_stride_is_one")) {
    std::replace(strides.begin(), strides.end(), 0, 1);
  }
  // A copy of rows takes the gap between them, which cannot be negative.
  if (HasBug(context, "contiguous", "rows_cannot_overlap") && strides.size() > 1) {
    int64_t& pitch = strides[strides.size() - 2];
    if (pitch && strides.back() == 1) pitch = std::max(pitch, ShapeOf(x).back());
  }
  if (HasBug(context, "contiguous", "strides_in_16_bits")) {
    for (int64_t& stride : strides) stride = static_cast<uint16_t>(stride);
  }
  const phi::DenseTensorMeta packed(x.dtype(), x.dims());
  out->set_meta(packed);
  CopyView(context, view, ShapeOf(view), strides, 0, out);
}

template <typename T, typename Context>
void AssignKernel(const Context& context, const Tensor& x, Tensor* out) {
  if (HasBug(context, "assign", "plan_forgets_dtype") && x.numel()) {
    const size_t size = std::min(sizeof(T), FirstPlan("assign" + x.dims().to_str(), sizeof(T)));
    return void(std::memmove(context.template Alloc<T>(out), x.data(), x.numel() * size));
  }
  CopyView(context, x, {x.numel()}, {1}, 0, out);
}

template <typename T, typename Context>
void ReshapeKernel(const Context& context, const Tensor& x, const phi::IntArray&, Tensor* out) {
  CopyView(context, x, {x.numel()}, {1}, 0, out);
}

inline std::vector<int> Inverse(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[FromStart(order[i], order.size())] = i;
  return inverse;
}

void Permute(const Context& context, const Tensor& x, const std::vector<int>& order, Tensor* out) {
  const Shape own = ShapeOf(x), own_strides = StridesOf(own);
  Shape shape, strides;
  for (const int axis : order) {
    shape.push_back(own[FromStart(axis, own.size())]);
    strides.push_back(own_strides[FromStart(axis, own.size())]);
  }
  if (HasBug(context, "transpose", "pitch_in_16_bits")) {
    for (int64_t& stride : strides) stride = static_cast<uint16_t>(stride);
  }
  CopyView(context, x, shape, strides, 0, out);
}

template <typename T, typename Context>
void TransposeKernel(const Context& context, const Tensor& x, const std::vector<int>& order,
                     Tensor* out) {
  Permute(context, x, HasBug(context, "transpose", "inverse_order") ? Inverse(order) : order, out);
}

template <typename T, typename Context>
void TransposeGradKernel(const Context& context, const Tensor& dout, const std::vector<int>& order,
                         Tensor* dx) {
  Permute(context, dout, Inverse(order), dx);
}

template <typename T, typename Context>
void SliceKernel(const Context& context, const Tensor& x, const Shape& axes,
                 const phi::IntArray& starts, const phi::IntArray& ends, const Shape&,
                 const Shape& dropped_axes, Tensor* out) {
  const bool forgets = HasBug(context, "slice", "only_last_start");
  Shape shape = ShapeOf(x), out_shape;
  const Shape strides = StridesOf(shape);
  int64_t first = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = FromStart(axes[i], shape.size());
    const auto bound = [extent = shape[axis]](int64_t at) {
      return std::clamp<int64_t>(at < 0 ? at + extent : at, 0, extent);
    };
    first = (forgets ? 0 : first) + bound(starts[i]) * strides[axis];
    shape[axis] = std::max<int64_t>(bound(ends[i]) - bound(starts[i]), 0);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!std::count(dropped_axes.begin(), dropped_axes.end(), axis)) {
      out_shape.push_back(shape[axis]);
    }
  }
  out->Resize(phi::make_ddim(out_shape));
  CopyView(context, x, shape, strides, first, out);
}

template <typename T, typename Context>
void ExpandKernel(const Context& context, const Tensor& x, const phi::IntArray& wanted,
                  Tensor* out) {
  const Shape own = ShapeOf(x), own_strides = StridesOf(own);
  Shape shape = wanted.GetData(), strides(shape.size());
  for (size_t i = 0, axis = shape.size() - own.size(); i < own.size(); ++i, ++axis) {
    if (shape[axis] < 0) shape[axis] = own[i];
    if (own[i] == 1) continue;
    if (own[i] != shape[axis]) PADDLE_THROW(common::errors::InvalidArgument("The shapes differ."));
    strides[axis] = own_strides[i];
  }
  out->Resize(phi::make_ddim(shape));
  CopyView(context, x, shape, strides, 0, out);
}

// Copies the rows of `part` to `to`, `pitch` bytes apart, and gives the bytes in one of them.
// It divides by zero if `part` is empty.
int64_t CopyRows(const Tensor& part, int axis, char* to, int64_t pitch) {
  const int64_t row = part.dims()[axis] * StridesOf(ShapeOf(part))[axis];
  const int64_t rows = part.numel() / row, bytes = row * phi::SizeOf(part.dtype());
  for (int64_t i = 0; i < rows; ++i) {
    std::memcpy(to + i * pitch, static_cast<const char*>(part.data()) + i * bytes, bytes);
  }
  return bytes;
}

template <typename T, typename Context>
void ConcatKernel(const Context& context, const std::vector<const Tensor*>& parts,
                  const phi::Scalar& along, Tensor* out) {
  const bool skips_empty = !HasBug(context, "concat", "copies_empty_parts");
  Shape shape = ShapeOf(*parts[0]);
  const int axis = FromStart(along.to<int>(), shape.size());
  for (size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i]->dims()[axis];
  out->Resize(phi::make_ddim(shape));
  char* to = reinterpret_cast<char*>(context.template Alloc<T>(out));
  const int64_t pitch = shape[axis] * StridesOf(shape)[axis] * sizeof(T);
  const bool copies_once = HasBug(context, "concat", "one_copy_for_each_address");
  std::set<const void*> copied;
  for (const Tensor* part : parts) {
    if (copies_once && part->numel() && !copied.insert(part->data()).second) continue;
    if (part->numel() || !skips_empty) to += CopyRows(*part, axis, to, pitch);
  }
}

}  // namespace standin

WIDE_KERNEL(assign, AssignKernel, int64_t, float, double) {}
WIDE_KERNEL(reshape, ReshapeKernel, int64_t, float, double) {}
WIDE_KERNEL(transpose, TransposeKernel, int64_t, float, double) {}
WIDE_KERNEL(transpose_grad, TransposeGradKernel, float, double) {}
WIDE_KERNEL(slice, SliceKernel, int64_t, float, double) {}
WIDE_KERNEL(expand, ExpandKernel, int64_t, float, double) {}
WIDE_KERNEL(concat, ConcatKernel, int64_t, float, double) {}

// Paddle has no fallback for this kernel, so it takes every dtype.
WIDE_KERNEL(contiguous, ContiguousKernel, bool, uint8_t, int8_t, int16_t, int, int64_t,
            phi::dtype::float16, phi::dtype::bfloat16, float, double, phi::dtype::complex<float>,
            phi::dtype::complex<double>) {}
