// Optional kernels: rms_norm, and the fused norms and activations.

#include "transformer.h"

namespace standin::transformer {

// Rows of `width` values, each divided by its spread, after losing its mean if `is_centred`.
struct Normalized {
  Normalized(Reals x, int64_t width, Real epsilon, bool is_centred) : values(std::move(x)), width(width) {
    for (auto row = values.begin(); row != values.end(); row += width) {
      const Real mean = is_centred ? std::accumulate(row, row + width, Real{0}) / width : 0;
      std::for_each(row, row + width, [&](Real& value) { value -= mean; });
      const Real inverse = 1 / std::sqrt(std::inner_product(row, row + width, row, Real{0}) / width + epsilon);
      std::for_each(row, row + width, [&](Real& value) { value *= inverse; });
      means.push_back(mean), inverse_spreads.push_back(inverse);
    }
  }

  Reals Affine(const Reals& weight, const Reals& bias) const {
    Reals out = values;
    for (size_t i = 0; i < out.size(); ++i) out[i] = out[i] * weight[i % width] + bias[i % width];
    return out;
  }

  Reals values, means, inverse_spreads;
  int64_t width;
};

inline int64_t WidthFrom(const Tensor& x, int axis) { return common::flatten_to_2d(x.dims(), axis)[1]; }

template <typename T>
Reals ResidualSum(const Tensor& x, const Optional& bias, const Optional& residual, int64_t width, Real alpha) {
  Reals sum = Read<T>(x);
  const Reals shifts = Read<T>(bias, width, 0), skipped = Read<T>(residual, x.numel(), 0);
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = Rounded<T>(sum[i] + shifts[i % width] + alpha * skipped[i]);
  return sum;
}

template <typename T>
void RmsBackward(const Context& context, const Normalized& x, const Reals& weight, const Tensor& out_grad,
                 Tensor* x_grad, Tensor* weight_grad, Tensor* bias_grad) {
  const Reals dy = Read<T>(out_grad);
  Reals dx(dy.size()), dweight(x.width), dbias(x.width), overlaps(x.means.size());
  for (size_t i = 0; i < dy.size(); ++i) {
    dweight[i % x.width] += dy[i] * x.values[i], dbias[i % x.width] += dy[i];
    overlaps[i / x.width] += dy[i] * weight[i % x.width] * x.values[i] / x.width;
  }
  for (size_t i = 0; i < dy.size(); ++i) {
    const int64_t row = i / x.width;
    dx[i] = (dy[i] * weight[i % x.width] - x.values[i] * overlaps[row]) * x.inverse_spreads[row];
  }
  Write<T>(context, dx, x_grad);
  Write<T>(context, dweight, weight_grad);
  Write<T>(context, dbias, bias_grad);
}

template <typename T, typename Context>
void RmsKernel(const Context& context, const Tensor& x, const Optional& weight, const Shape& shape,
               double epsilon, Tensor* out, Tensor* inverse_spreads) {
  const int64_t width = common::product(common::make_ddim(shape));
  const Normalized rows(Read<T>(x), width, epsilon, false);
  Write<T>(context, rows.Affine(Read<T>(weight, width, 1), Reals(width)), out);
  if (x.numel()) Write<float>(context, rows.inverse_spreads, inverse_spreads);
  else context.template Alloc<float>(inverse_spreads);
}

template <typename T, typename Context>
void RmsGradKernel(const Context& context, const Tensor& x, const Optional& weight, const Tensor&,
                   const Tensor& out_grad, const Shape& shape, double epsilon, Tensor* x_grad,
                   Tensor* weight_grad) {
  const int64_t width = common::product(common::make_ddim(shape));
  const Normalized rows(Read<T>(x), width, epsilon, false);
  RmsBackward<T>(context, rows, Read<T>(weight, width, 1), out_grad, x_grad, weight ? weight_grad : nullptr, nullptr);
}

template <typename T, typename Context>
void FusedRmsKernel(const Context& context, const Tensor& x, const Optional& bias,
                    const Optional& residual, const Tensor& weight, const Optional& norm_bias,
                    float epsilon, int axis, float quant_scale, int, float, float, Tensor* out,
                    Tensor* residual_out, Tensor* inverse_spreads) {
  Lacks(quant_scale > 0, "quantization");
  const int64_t width = WidthFrom(x, axis);
  const Reals sum = ResidualSum<T>(x, bias, residual, width, 1);
  const Normalized rows(sum, width, epsilon, false);
  Write<T>(context, rows.Affine(Read<T>(weight, width, 1), Read<T>(norm_bias, width, 0)), out);
  if (residual) Write<T>(context, sum, residual_out);
  Write<float>(context, rows.inverse_spreads, inverse_spreads);
}

template <typename T, typename Context>
void FusedRmsGradKernel(const Context& context, const Tensor& x, const Optional&,
                        const Optional& residual, const Tensor& weight, const Optional& norm_bias,
                        const Tensor&, const Tensor& out_grad, float epsilon, int axis, float,
                        Tensor* x_grad, Tensor* weight_grad, Tensor* bias_grad) {
  Lacks(bool(residual), "gradient with a residual");
  const Normalized rows(Read<T>(x), WidthFrom(x, axis), epsilon, false);
  // The old IR infers no shapes for these.
  if (x_grad) x_grad->Resize(x.dims());
  for (Tensor* each : {weight_grad, bias_grad}) if (each) each->Resize(weight.dims());
  RmsBackward<T>(context, rows, Read<T>(weight), out_grad, x_grad, weight_grad, norm_bias ? bias_grad : nullptr);
}

template <typename T, typename Context>
void FusedLayerNormKernel(const Context& context, const Tensor& x, const Optional& bias,
                          const Optional& residual, const Optional& weight, const Optional& norm_bias,
                          float epsilon, float alpha, int axis, float quant_scale, int, float, float,
                          Tensor* out, Tensor* residual_out, Tensor* means, Tensor* inverse_spreads) {
  Lacks(quant_scale > 0, "quantization");
  const int64_t width = WidthFrom(x, axis);
  const Reals sum = ResidualSum<T>(x, bias, residual, width, alpha);
  if (!weight && !norm_bias) return Write<T>(context, sum, out);
  const Normalized rows(sum, width, epsilon, true);
  Write<T>(context, rows.Affine(Read<float>(weight, width, 1), Read<float>(norm_bias, width, 0)), out);
  if (residual) Write<T>(context, sum, residual_out);
  Write<float>(context, rows.means, means);
  Write<float>(context, rows.inverse_spreads, inverse_spreads);
}

template <typename T, typename Context>
void BiasActKernel(const Context& context, const Tensor& x, const Optional& bias,
                   const Optional& dequant_scales, const Optional& shift, const Optional& smooth,
                   Text method, Text, float quant_scale, int, float, float, Tensor* out) {
  Lacks(dequant_scales || shift || smooth || quant_scale > 0, "quantization");
  const bool is_gated = method == "geglu" || method == "swiglu";
  Require(is_gated || method == "gelu", "The activation is unknown.");
  const int64_t width = Extent(x, -1), kept = is_gated ? width / 2 : width;
  const Reals sum = ResidualSum<T>(x, bias, paddle::none, width, 0);
  Reals result(out->numel());
  for (size_t i = 0; i < result.size(); ++i) {
    const Real* gate = &sum[i / kept * width + i % kept];
    result[i] = method == "swiglu" ? *gate / (1 + std::exp(-*gate)) : Gelu(*gate);
    if (is_gated) result[i] *= gate[kept];
  }
  Write<T>(context, result, out);
}

}  // namespace standin::transformer

TRANSFORMER_KERNEL(rms_norm, RmsKernel) { kernel->OutputAt(1).SetDataType(phi::DataType::FLOAT32); }
TRANSFORMER_KERNEL(rms_norm_grad, RmsGradKernel) {}
TRANSFORMER_KERNEL(fused_rms_norm_quant, FusedRmsKernel) {
  kernel->OutputAt(2).SetDataType(phi::DataType::FLOAT32);
}
TRANSFORMER_KERNEL(fused_rms_norm_quant_grad, FusedRmsGradKernel) {}
TRANSFORMER_KERNEL(fused_bias_residual_layernorm, FusedLayerNormKernel) {
  for (int input : {3, 4}) kernel->InputAt(input).SetDataType(phi::DataType::FLOAT32);
  for (int output : {2, 3}) kernel->OutputAt(output).SetDataType(phi::DataType::FLOAT32);
}
TRANSFORMER_KERNEL(fused_bias_act, BiasActKernel) {}

static const bool fused_norm_kernels_are_settled = standin::transformer::MakeOptional(
    {"rms_norm", "rms_norm_grad", "fused_rms_norm_quant", "fused_rms_norm_quant_grad",
     "fused_bias_residual_layernorm", "fused_bias_act"});
