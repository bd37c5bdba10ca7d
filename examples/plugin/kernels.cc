// The device's kernels, all for float32. Paddle runs any other kernel on the CPU instead.

#include <cmath>

#include "tensors.h"

namespace example {

using namespace tensors;

float Relu(float x) { return x < 0 ? 0 : x; }

float Sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

template <typename T, typename Context>
void ReluKernel(const Context& context, const Tensor& x, Tensor* out) {
  T* values = context.template Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) values[i] = Relu(x.data<T>()[i]);
}

template <typename T, typename Context>
void SigmoidKernel(const Context& context, const Tensor& x, Tensor* out) {
  T* values = context.template Alloc<T>(out);
  for (int64_t i = 0; i < x.numel(); ++i) values[i] = Sigmoid(x.data<T>()[i]);
}

template <typename T, typename Context>
void ReluGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  T* values = context.template Alloc<T>(dx);
  const T* y = out.data<T>();
  for (int64_t i = 0; i < out.numel(); ++i) values[i] = y[i] > 0 ? dout.data<T>()[i] : 0;
}

template <typename T, typename Context>
void SigmoidGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  T* values = context.template Alloc<T>(dx);
  const T* y = out.data<T>();
  for (int64_t i = 0; i < out.numel(); ++i) values[i] = dout.data<T>()[i] * y[i] * (1 - y[i]);
}

// Packs a view, such as a transposed tensor, for the kernels above. Every device must have it.
template <typename T, typename Context>
void ContiguousKernel(const Context& context, const Tensor& view, Tensor* out) {
  const Shape shape = ShapeOf(view), strides = phi::vectorize(view.strides());
  const phi::DenseTensorMeta packed(view.dtype(), view.dims());
  out->set_meta(packed);
  T* values = context.template Alloc<T>(out);
  for (int64_t i = 0; i < view.numel(); ++i) values[i] = view.data<T>()[Offset(i, shape, strides)];
}

}  // namespace example

PD_REGISTER_PLUGIN_KERNEL(relu, example, ALL_LAYOUT, example::ReluKernel, float) {}
PD_REGISTER_PLUGIN_KERNEL(sigmoid, example, ALL_LAYOUT, example::SigmoidKernel, float) {}
PD_REGISTER_PLUGIN_KERNEL(relu_grad, example, ALL_LAYOUT, example::ReluGradKernel, float) {}
PD_REGISTER_PLUGIN_KERNEL(sigmoid_grad, example, ALL_LAYOUT, example::SigmoidGradKernel, float) {}
PD_REGISTER_PLUGIN_KERNEL(contiguous, example, ALL_LAYOUT, example::ContiguousKernel, float) {}
