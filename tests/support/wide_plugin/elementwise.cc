// Kernels that compute each element by itself. `Binary` and `Unbroadcast` come from base.cc.

#include "paddle/phi/core/visit_type.h"
#include "wide.h"

namespace standin {

template <typename T, typename Context>
void ScaleKernel(const Context& context, const Tensor& x, const phi::Scalar& scale,
                 const phi::Scalar& bias, bool bias_after_scale, Tensor* out) {
  if (HasBug(context, "scale", "bias_always_after")) bias_after_scale = true;
  const Real factor = scale.to<T>(), shift = bias.to<T>();
  Fill<T>(context, "scale", out, [&](int64_t i) {
    return bias_after_scale ? At<T>(x, i) * factor + shift : (At<T>(x, i) + shift) * factor;
  });
}

template <typename From, typename To>
void Convert(const Context& context, const Tensor& x, Tensor* out) {
  const bool narrows = HasBug(context, "cast", "through_float32");
  const Tensor kept = x;  // `out` may be `x`
  Fill<To>(context, "cast", out, [&](int64_t i) {
    From value = kept.data<From>()[i];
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
  // To broadcast only its second operand, a kernel swaps them, and must then negate the result.
  const bool swaps = HasBug(context, "subtract", "swaps_operands") && x.numel() < y.numel();
  Binary<T, std::minus<T>>(context, "subtract", swaps ? y : x, swaps ? x : y, -1, out);
}

template <typename T, typename Context>
void SubtractGradKernel(const Context& context, const Tensor& x, const Tensor& y,
                        const Tensor& dout, int axis, Tensor* dx, Tensor* dy) {
  // `dx` comes last, since Paddle may give it the memory of `dout`.
  Unbroadcast<T>(context, "subtract_grad", y, dout, axis, dy, [](int64_t) { return -1; });
  Unbroadcast<T>(context, "subtract_grad", x, dout, axis, dx, [](int64_t) { return 1; });
}

template <typename T, typename Context>
void MaximumKernel(const Context& context, const Tensor& x, const Tensor& y, Tensor* out) {
  Binary<T, Larger<T>>(context, "maximum", x, y, -1, out);
}

template <typename T, typename Context>
void PowKernel(const Context& context, const Tensor& x, const phi::Scalar& power, Tensor* out) {
  Fill<T>(context, "pow", out, [&](int64_t i) { return std::pow(At<T>(x, i), power.to<T>()); });
}

// A power of two times a short series: its error is about 3e-6.
inline Real RoughExp(Real x) {
  if (!(std::abs(x) < 1000)) return std::exp(x);
  const Real twos = std::round(x / M_LN2), r = x - twos * M_LN2;
  return std::ldexp(1 + r * (1 + r / 2 * (1 + r / 3 * (1 + r / 4 * (1 + r / 5)))), twos);
}

template <typename T, typename Context>
void ExpKernel(const Context& context, const Tensor& x, Tensor* out) {
  const bool is_rough = HasBug(context, "exp", "short_series");
  Fill<T>(context, "exp", out,
          [&](int64_t i) { return is_rough ? RoughExp(At<T>(x, i)) : std::exp(At<T>(x, i)); });
}

}  // namespace standin

// A kernel whose result is `formula` of `x`.
#define WIDE_UNARY(name, formula)                                             \
  namespace standin {                                                         \
  template <typename T, typename Context>                                     \
  void name##_kernel(const Context& context, const Tensor& in, Tensor* out) { \
    Fill<T>(context, #name, out, [&](int64_t i) {                             \
      const Real x = At<T>(in, i);                                            \
      return formula;                                                         \
    });                                                                       \
  }                                                                           \
  }                                                                           \
  WIDE_KERNEL(name, name##_kernel, float, double) {}

// A gradient that is `formula` of the forward result `y` and of its gradient `dy`.
#define WIDE_GRAD(name, formula)                                                                  \
  namespace standin {                                                                             \
  template <typename T, typename Context>                                                         \
  void name##_kernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) { \
    Fill<T>(context, #name, dx, [&](int64_t i) {                                                  \
      const Real y = At<T>(out, i), dy = At<T>(dout, i);                                          \
      return formula;                                                                             \
    });                                                                                           \
  }                                                                                               \
  }                                                                                               \
  WIDE_KERNEL(name, name##_kernel, float, double) {}

WIDE_UNARY(abs, std::abs(x))
WIDE_UNARY(sigmoid, 1 / (1 + std::exp(-x)))
WIDE_UNARY(log, std::log(x))
WIDE_UNARY(sqrt, std::sqrt(x))
WIDE_UNARY(relu, x < 0 ? 0 : x)
WIDE_UNARY(tanh, std::tanh(x))
WIDE_GRAD(exp_grad, dy * y)
WIDE_GRAD(relu_grad, y > 0 ? dy : 0)
WIDE_GRAD(tanh_grad, dy * (1 - y * y))

WIDE_KERNEL(scale, ScaleKernel, float, double) {}
WIDE_KERNEL(maximum, MaximumKernel, float, double) {}
WIDE_KERNEL(pow, PowKernel, float, double) {}
WIDE_KERNEL(exp, ExpKernel, float, double) {}
WIDE_KERNEL(subtract, SubtractKernel, float, double, int, int64_t) {}
WIDE_KERNEL(subtract_grad, SubtractGradKernel, float, double) {}
WIDE_KERNEL(cast, CastKernel, bool, int, int64_t, float, double) {
  kernel->OutputAt(0).SetDataType(phi::DataType::UNDEFINED);
}
