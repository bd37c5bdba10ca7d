// Paddle needs this kernel from any device, and has no fallback for it.

#include "kernel.h"

namespace standin {

template <typename T, typename Context>
void ContiguousKernel(const Context& context, const Tensor& x, Tensor* out) {
  const Shape shape = ShapeOf(x), strides = phi::vectorize(x.strides());
  const phi::DenseTensorMeta packed(x.dtype(), x.dims());
  out->set_meta(packed);
  Fill<T>(context, "contiguous", out,
          [&](int64_t i) { return x.data<T>()[Offset(i, shape, strides)]; });
}

}  // namespace standin

PD_REGISTER_PLUGIN_KERNEL(contiguous, standin, ALL_LAYOUT, standin::ContiguousKernel, phi::dtype::float16, float, double, int, int64_t) {}
