// Adam, with master weights for float16. The device has it only if STANDIN_OPTIONAL_KERNELS is set.

#include "hardware.h"
#include "paddle/phi/core/custom_kernel.h"

namespace standin {

// It computes in float32, as a chip would, and its outputs are its inputs.
template <typename T, typename Context>
void AdamKernel(const Context& context, const Tensor& param, const Tensor& grad,
                const Tensor& learning_rate, const Tensor& moment1, const Tensor& moment2,
                const paddle::optional<Tensor>& moment2_max, const Tensor& beta1_pow,
                const Tensor& beta2_pow, const paddle::optional<Tensor>& master_param,
                const paddle::optional<Tensor>& skip_update, const phi::Scalar& beta1_scalar,
                const phi::Scalar& beta2_scalar, const phi::Scalar& epsilon_scalar, bool, int64_t,
                bool multi_precision, bool use_global_beta_pow, bool amsgrad, Tensor* param_out,
                Tensor* moment1_out, Tensor* moment2_out, Tensor* moment2_max_out,
                Tensor* beta1_pow_out, Tensor* beta2_pow_out, Tensor* master_param_out) {
  const std::string bug = FaultOf(context, "adam", 0);
  const auto floats = [&](Tensor* out) { return context.template Alloc<float>(out); };
  const float beta1 = beta1_scalar.to<float>(), beta2 = beta2_scalar.to<float>();
  const float epsilon = epsilon_scalar.to<float>();
  float power1 = *beta1_pow.data<float>(), power2 = *beta2_pow.data<float>();
  const bool skips = skip_update && *skip_update->data<bool>();

  const bool advances = skips ? bug == "skipped_step_is_counted" : bug != "powers_stand_still";
  if (advances && !use_global_beta_pow) {
    *floats(beta1_pow_out) = power1 * beta1;
    *floats(beta2_pow_out) = power2 * beta2;
  }
  if (skips || !param.numel()) return;
  if (bug == "bias_of_next_step") power1 *= beta1, power2 *= beta2;

  const float step_size = *learning_rate.data<float>() / (1 - power1);
  T* weights = context.template Alloc<T>(param_out);
  float *means = floats(moment1_out), *squares = floats(moment2_out);
  float* peaks = amsgrad ? floats(moment2_max_out) : nullptr;
  float* masters = multi_precision ? floats(master_param_out) : nullptr;
  for (int64_t i = 0; i < param.numel(); ++i) {
    const float g = At<T>(grad, i);
    means[i] = beta1 * moment1.data<float>()[i] + (1 - beta1) * g;
    float square = squares[i] = beta2 * moment2.data<float>()[i] + (1 - beta2) * g * g;
    if (peaks) peaks[i] = std::max(moment2_max->data<float>()[i], square);
    if (peaks && bug != "maximum_is_unused") square = peaks[i];
    square /= 1 - power2;
    const float divisor =
        bug == "epsilon_inside_root" ? std::sqrt(square + epsilon) : std::sqrt(square) + epsilon;

    float weight = masters ? master_param->data<float>()[i] : At<T>(param, i);
    weight -= step_size * means[i] / divisor;
    weights[i] = static_cast<T>(Rounded<T>(weight));
    if (bug == "master_is_rounded") weight = At<T>(*param_out, i);
    if (masters && bug != "master_is_unwritten") masters[i] = weight;
  }
}

}  // namespace standin

WIDE_KERNEL(adam, AdamKernel, phi::dtype::float16, float) {
  for (int at = 1; at <= 6; ++at) kernel->OutputAt(at).SetDataType(phi::DataType::FLOAT32);
}

static const bool adam_is_settled =
    std::getenv("STANDIN_OPTIONAL_KERNELS") ||
    phi::CustomKernelMap::Instance().Kernels().erase("adam");
