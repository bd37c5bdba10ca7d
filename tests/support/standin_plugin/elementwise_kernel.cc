// add, multiply and divide. Left out on purpose, to fall back: subtract, and divide's gradient.

#include <functional>

#include "kernel.h"

namespace standin {

// Reads an operand as if it were broadcast to `shape`, with its first axis at `axis`.
template <typename T>
class Broadcast {
 public:
  Broadcast(const Tensor& operand, const Shape& shape, int axis)
      : operand_(operand), shape_(shape), strides_(shape.size()) {
    const Shape own = ShapeOf(operand);
    const size_t spare = shape.size() - own.size();
    const size_t first = axis < 0 || spare == 0 ? spare : axis;
    int64_t stride = 1;
    for (size_t i = own.size(); i-- > 0; stride *= own[i]) {
      strides_[first + i] = own[i] == 1 ? 0 : stride;
    }
  }
  int64_t Source(int64_t i) const { return Offset(i, shape_, strides_); }
  T operator[](int64_t i) const { return operand_.data<T>()[Source(i)]; }

 private:
  const Tensor& operand_;
  Shape shape_, strides_;
};

template <typename T, typename Operator>
void Binary(const Context& context, const char* kernel, const Tensor& x, const Tensor& y, int axis,
            Tensor* out) {
  const Broadcast<T> left(x, ShapeOf(*out), axis), right(y, ShapeOf(*out), axis);
  Fill<T>(context, kernel, out, [&](int64_t i) { return Operator()(left[i], right[i]); });
}

// The gradient of `operand`: `dout * factor`, summed over the axes that it was broadcast along.
template <typename T, typename Factor>
void Unbroadcast(const Context& context, const char* kernel, const Tensor& operand,
                 const Tensor& dout, int axis, Tensor* gradient, Factor factor) {
  if (!gradient) return;
  const Broadcast<T> spread(operand, ShapeOf(dout), axis);
  // Sums start at -0.0, since 0.0 would lose the sign of a lone -0.0.
  std::vector<long double> sums(operand.numel(), dout.numel() ? -0.0L : 0.0L);
  for (int64_t i = 0; i < dout.numel(); ++i) {
    sums[spread.Source(i)] += static_cast<long double>(dout.data<T>()[i]) * factor(i);
  }
  Fill<T>(context, kernel, gradient, [&](int64_t i) { return sums[i]; });
}

template <typename T, typename Context>
void AddGradKernel(const Context& context, const Tensor& x, const Tensor& y, const Tensor& dout,
                   int axis, Tensor* dx, Tensor* dy) {
  // `dx` comes last, since Paddle may give it the memory of `dout`.
  Unbroadcast<T>(context, "add_grad", y, dout, axis, dy, [](int64_t) { return 1; });
  Unbroadcast<T>(context, "add_grad", x, dout, axis, dx, [](int64_t) { return 1; });
}

template <typename T, typename Context>
void MultiplyGradKernel(const Context& context, const Tensor& x, const Tensor& y,
                        const Tensor& dout, int axis, Tensor* dx, Tensor* dy) {
  const Broadcast<T> left(x, ShapeOf(dout), axis), right(y, ShapeOf(dout), axis);
  Unbroadcast<T>(context, "multiply_grad", x, dout, axis, dx, [&](int64_t i) { return right[i]; });
  Unbroadcast<T>(context, "multiply_grad", y, dout, axis, dy, [&](int64_t i) { return left[i]; });
}

}  // namespace standin

// The old static graph calls the `_raw` kernel when `axis` is given.
#define STANDIN_BINARY(name, Operator, ...)                                                  \
  template <typename T, typename Context>                                                    \
  void name##_raw(const Context& context, const standin::Tensor& x,                          \
                  const standin::Tensor& y, int axis, standin::Tensor* out) {                \
    standin::Binary<T, Operator<T>>(context, #name, x, y, axis, out);                        \
  }                                                                                          \
  template <typename T, typename Context>                                                    \
  void name##_plain(const Context& context, const standin::Tensor& x,                        \
                    const standin::Tensor& y, standin::Tensor* out) {                        \
    name##_raw<T>(context, x, y, -1, out);                                                   \
  }                                                                                          \
  PD_REGISTER_PLUGIN_KERNEL(name##_raw, standin, ALL_LAYOUT, name##_raw, __VA_ARGS__) {}     \
  PD_REGISTER_PLUGIN_KERNEL(name, standin, ALL_LAYOUT, name##_plain, __VA_ARGS__) {}

STANDIN_BINARY(add, std::plus, float, double, int, int64_t)
STANDIN_BINARY(multiply, std::multiplies, float, double, int, int64_t)
STANDIN_BINARY(divide, std::divides, float, double)
PD_REGISTER_PLUGIN_KERNEL(add_grad, standin, ALL_LAYOUT, standin::AddGradKernel, float, double) {}
PD_REGISTER_PLUGIN_KERNEL(multiply_grad, standin, ALL_LAYOUT, standin::MultiplyGradKernel, float, double) {}
