#include "kernel.h"

namespace standin {

template <typename T, typename Context>
void FullKernel(const Context& context, const phi::IntArray& shape, const phi::Scalar& value,
                phi::DataType, Tensor* out) {
  out->Resize(phi::make_ddim(shape.GetData()));
  Fill<T>(context, "full", out, [&](int64_t) { return value.to<T>(); });
}

template <typename T, typename Context>
void FullLikeKernel(const Context& context, const Tensor&, const phi::Scalar& value, phi::DataType,
                    Tensor* out) {
  Fill<T>(context, "full_like", out, [&](int64_t) { return value.to<T>(); });
}

}  // namespace standin

PD_REGISTER_PLUGIN_KERNEL(full, standin, ALL_LAYOUT, standin::FullKernel, float, double, int, int64_t) {}
PD_REGISTER_PLUGIN_KERNEL(full_like, standin, ALL_LAYOUT, standin::FullLikeKernel, float, double, int, int64_t) {}
