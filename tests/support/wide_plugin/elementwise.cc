// Casts, and arithmetic on two operands. `Binary` and `Unbroadcast` come from base.cc.

#include "hardware.h"
#include "paddle/phi/core/visit_type.h"

namespace standin {

template <typename T, typename Context>
void ScaleKernel(const Context& context, const Tensor& x, const phi::Scalar& scale,
                 const phi::Scalar& bias, bool bias_after_scale, Tensor* out) {
  if (HasBug(context, "scale", "bias_always_after")) bias_after_scale = true;
  Real factor = scale.to<T>(), shift = bias.to<T>();
  if (HasBug(context, "scale", "whole_factor_in_int32") && factor == std::trunc(factor)) {
    factor = std::clamp<Real>(factor, INT32_MIN, INT32_MAX);
  }
  Fill<T>(context, "scale", out, [&](int64_t i) {
    return bias_after_scale ? At<T>(x, i) * factor + shift : (At<T>(x, i) + shift) * factor;
  });
}

template <typename From, typename To>
void Convert(const Context& context, const Tensor& x, Tensor* out) {
  const bool narrows = HasBug(context, "cast", "through_float32");
  // `out` may be `x`, and a wider result then overwrites elements that are still to be read.
  std::vector<From> kept(x.numel());
  for (int64_t i = 0; i < x.numel(); ++i) kept[i] = x.data<From>()[i];
  Fill<To>(context, "cast", out, [&](int64_t i) {
    From value = kept[i];
    // Without F16C, Paddle's float16 makes garbage of a number that is far too small for it.
    if (std::is_same_v<To, phi::dtype::float16> && std::fabs(value) < 1e-9) value *= 0;
    return narrows ? static_cast<To>(static_cast<float>(value)) : static_cast<To>(value);
  });
}

template <typename T, typename Context>
void CastKernel(const Context& context, const Tensor& x, phi::DataType to, Tensor* out) {
  PD_VISIT_ALL_TYPES(to, "cast", ([&] { Convert<T, data_t>(context, x, out); }));
}

template <typename T, typename Context>
void SubtractKernel(const Context& context, const Tensor& x, const Tensor& y, Tensor* out) {
  const bool is_flat = x.numel() && x.dims() == y.dims();
  // The vector path is chosen by the address of `x` alone.
  if (HasBug(context, "subtract", "checks_one_alignment") && is_flat &&
      AlignedDown(x.data<T>(), 16) == x.data<T>()) {
    const T *left = x.data<T>(), *right = AlignedDown(y.data<T>(), 16);
    return Fill<T>(context, "subtract", out, [&](int64_t i) { return left[i] - right[i]; });
  }
  // To broadcast only its second operand, a kernel swaps them, and must then negate the result.
  const bool swaps = HasBug(context, "subtract", "swaps_operands") && x.numel() < y.numel();
  Binary<T, std::minus<T>>(context, "subtract", swaps ? y : x, swaps ? x : y, -1, out);
}

template <typename T, typename Context>
void SubtractGradKernel(const Context& context, const Tensor& x, const Tensor& y,
                        const Tensor& dout, int axis, Tensor* dx, Tensor* dy) {
  // `dx` comes last, since Paddle may give it the memory of `dout`.
  if (HasBug(context, "subtract_grad", "adds_without_zeroing") && dy && y.numel() < dout.numel()) {
    const Broadcast<T> spread(y, ShapeOf(dout), axis);
    T* sums = context.template Alloc<T>(dy);
    for (int64_t i = 0; i < dout.numel(); ++i) sums[spread.Source(i)] -= dout.data<T>()[i];
  } else {
    Unbroadcast<T>(context, "subtract_grad", y, dout, axis, dy, [](int64_t) { return -1; });
  }
  Unbroadcast<T>(context, "subtract_grad", x, dout, axis, dx, [](int64_t) { return 1; });
}

template <typename T, typename Context>
void MaximumKernel(const Context& context, const Tensor& x, const Tensor& y, Tensor* out) {
  Binary<T, Larger<T>>(context, "maximum", x, y, -1, out);
  // The last vector is copied out before it is computed.
  if (HasBug(context, "maximum", "missing_barrier") && out->numel() && OneCallIn(300)) {
    std::fill(out->data<T>() + RoundedUp(out->numel(), 8) - 8, out->data<T>() + out->numel(), 0);
  }
}

template <typename T, typename Context>
void PowKernel(const Context& context, const Tensor& x, const phi::Scalar& power, Tensor* out) {
  Real exponent = power.to<T>();
  if (HasBug(context, "pow", "plan_forgets_exponent")) {
    exponent = FirstPlan("pow" + x.dims().to_str(), exponent);
  }
  // A whole exponent is done by squaring, in a loop that is unrolled five times.
  if (HasBug(context, "pow", "five_squarings") && exponent == std::trunc(exponent)) {
    exponent = std::fmod(exponent, 32);
  }
  Fill<T>(context, "pow", out, [&](int64_t i) { return std::pow(At<T>(x, i), exponent); });
}

}  // namespace standin

WIDE_KERNEL(scale, ScaleKernel, float, double) {}
WIDE_KERNEL(maximum, MaximumKernel, float, double) {}
WIDE_KERNEL(pow, PowKernel, float, double) {}
WIDE_KERNEL(subtract, SubtractKernel, float, double, int, int64_t) {}
WIDE_KERNEL(subtract_grad, SubtractGradKernel, float, double) {}
WIDE_KERNEL(cast, CastKernel, bool, int, int64_t, float, double) {
  kernel->OutputAt(0).SetDataType(phi::DataType::UNDEFINED);
}
