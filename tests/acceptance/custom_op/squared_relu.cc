// A Paddle custom op with a gradient.
#include "paddle/extension.h"

static std::vector<paddle::Tensor> Forward(const paddle::Tensor& x, float gain) {
  paddle::Tensor out = paddle::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const float value = x.data<float>()[i];
    out.data<float>()[i] = value <= 0 ? 0 : gain * value * value;
  }
  return {out};
}

static std::vector<paddle::Tensor> Backward(const paddle::Tensor& x, const paddle::Tensor& dy, float gain) {
  paddle::Tensor dx = paddle::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const float value = x.data<float>()[i];
    dx.data<float>()[i] = value <= 0 ? 0 : 2 * gain * value * dy.data<float>()[i];
  }
  return {dx};
}

PD_BUILD_OP(squared_relu).Inputs({"X"}).Outputs({"Out"}).Attrs({"gain: float"}).SetKernelFn(PD_KERNEL(Forward));
PD_BUILD_GRAD_OP(squared_relu)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"gain: float"})
    .SetKernelFn(PD_KERNEL(Backward));
