#include <cmath>

#include "kernel.h"

namespace standin {

template <typename T, typename Context>
void RsqrtKernel(const Context& context, const Tensor& x, Tensor* out) {
  const auto rsqrt = [](T element) {
    const long double value = static_cast<double>(element);
    return static_cast<double>(1 / std::sqrt(value));
  };
  if (x.numel() && FaultOf(context, "rsqrt", x.numel()) == "on_host") {
    return MapOnHost<T>(context, x, out, rsqrt);
  }
  // A switch of the plug-in's own, which it reads as the NPU's reads them. It picks a rough formula.
  if (const char* rough = std::getenv("FLAGS_standin_rough_rsqrt"); rough && *rough == '1') {
    return Fill<T>(context, "rsqrt", out, [&](int64_t i) { return 1.001 * rsqrt(x.data<T>()[i]); });
  }
  Fill<T>(context, "rsqrt", out, [&](int64_t i) { return rsqrt(x.data<T>()[i]); });
}

template <typename T, typename Context>
void RsqrtGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  Fill<T>(context, "rsqrt_grad", dx, [&](int64_t i) {
    const long double y = static_cast<double>(out.data<T>()[i]);
    return static_cast<double>(-0.5L * static_cast<double>(dout.data<T>()[i]) * y * y * y);
  });
}

}  // namespace standin

PD_REGISTER_PLUGIN_KERNEL(rsqrt, standin, ALL_LAYOUT, standin::RsqrtKernel, phi::dtype::float16, float, double) {}
PD_REGISTER_PLUGIN_KERNEL(rsqrt_grad, standin, ALL_LAYOUT, standin::RsqrtGradKernel, phi::dtype::float16, float, double) {}
