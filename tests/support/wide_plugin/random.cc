// Random kernels, which the device has only if STANDIN_OPTIONAL_KERNELS is set.
// As on real chips, each number is a hash of a key and a counter, so cores need no shared state.

#include <numeric>

#include "hardware.h"
#include "paddle/phi/core/custom_kernel.h"
#include "paddle/phi/core/generator.h"

namespace standin {

// SplitMix64's last steps.
inline uint64_t Scrambled(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The uniform numbers of one call. A `seed` of 0 means the device's generator.
class RandomStream {
 public:
  RandomStream(const Context& context, const char* kernel, int seed, int64_t count) {
    const std::string bug = FaultOf(context, kernel, 0);
    phi::Generator& generator = *context.GetGenerator();
    const bool has_own_seed = seed && bug != "ignores_own_seed";
    key_ = has_own_seed ? seed : (*generator.GetCPUEngine())();
    if (bug == "ignores_global_seed" && !seed) key_ = std::random_device()();
    if (bug == "constant_seed") key_ = 0;
    // Each call starts only a little further along one stream.
    if (bug == "calls_overlap" && !seed) offset_ = key_ % 1024, key_ = generator.GetCurrentSeed();
    if (bug == "tiles_repeat") period_ = 4096;
    if (bug == "core_id_in_5_bits") period_ = std::max<int64_t>(32 * RoundedUp(count, 48) / 48, 1);
    if (bug == "source_of_16_bits") bits_ = 16;
  }

  // From 0 up to, but not including, 1.
  double operator()(int64_t i) const {
    const uint64_t counter = offset_ + i % period_;
    const uint64_t bits = Scrambled(Scrambled(key_ + 1) + counter * 0x9e3779b97f4a7c15);
    return std::ldexp(bits >> (64 - bits_), -bits_);
  }

 private:
  uint64_t key_, offset_ = 0;
  int64_t period_ = INT64_MAX;
  int bits_ = 24;
};

template <typename T, typename Context>
void UniformKernel(const Context& context, const phi::IntArray& shape, phi::DataType dtype,
                   const phi::Scalar& min, const phi::Scalar& max, int seed, Tensor* out) {
  out->Resize(common::make_ddim(shape.GetData()));
  const RandomStream unit(context, "uniform", seed, out->numel());
  const bool may_reach_max = HasBug(context, "uniform", "rounds_up_to_max");
  const double low = min.to<double>(), high = max.to<double>();
  Fill<T>(context, "uniform", out, [&](int64_t i) {
    const float value = Rounded<T>(low + (high - low) * unit(i));
    return value < high || may_reach_max ? value : low;
  });
}

template <typename T, typename Context>
void GaussianKernel(const Context& context, const phi::IntArray& shape, float mean, float std,
                    int seed, phi::DataType dtype, Tensor* out) {
  const auto has = [&](const char* bug) { return HasBug(context, "gaussian", bug); };
  out->Resize(common::make_ddim(shape.GetData()));
  const RandomStream unit(context, "gaussian", seed, out->numel());
  const double least = has("guards_log_with_epsilon") ? 1e-3 : 0;  // which ends the tails at 3.7
  const bool sums = has("sum_of_twelve"), has_sine = !has("cosine_twice");
  Fill<T>(context, "gaussian", out, [&](int64_t i) {
    const int64_t pair = i - i % 2;
    const double radius = std::sqrt(-2 * std::log(std::max(1 - unit(pair), least)));
    const double angle = 2 * M_PI * unit(pair + 1);
    double deviation = radius * (i % 2 && has_sine ? std::sin(angle) : std::cos(angle));
    if (sums) deviation = -6;
    for (int term = 0; sums && term < 12; ++term) deviation += unit(12 * i + term);
    return Rounded<T>(mean + std * deviation);
  });
}

inline double ScaleOfKept(double p, bool is_test, const std::string& mode) {
  if (mode != "upscale_in_train") return is_test ? 1 - p : 1;
  return is_test || p == 1 ? 1 : 1 / (1 - p);
}

template <typename T, typename Context>
void DropoutKernel(const Context& context, const Tensor& x,
                   const paddle::optional<Tensor>& seed_tensor, const phi::Scalar& p, bool is_test,
                   const std::string& mode, int seed, bool fix_seed, Tensor* out, Tensor* mask) {
  const auto has = [&](const char* bug) { return HasBug(context, "dropout", bug); };
  const RandomStream unit(context, "dropout", fix_seed ? seed : 0, x.numel());
  const double chance = p.to<double>();
  double threshold = is_test ? 0 : chance;
  if (has("threshold_in_8_bits")) threshold = std::floor(threshold * 256) / 256;
  if (has("one_drops_in_inference") && chance == 1) threshold = 1;
  const int64_t masked = has("tail_is_kept") && chance < 1 ? x.numel() / 128 * 128 : x.numel();
  const auto is_kept = [&](int64_t i) { return i >= masked || unit(i) >= threshold; };
  const double scale = ScaleOfKept(chance, is_test, mode);
  if (mask && !is_test) FillFirst<uint8_t>(context, x.numel(), &mask->Resize(x.dims()), is_kept);
  Fill<T>(context, "dropout", out,
          [&](int64_t i) { return is_kept(i) ? Rounded<T>(At<T>(x, i) * scale) : 0; });
}

template <typename T, typename Context>
void DropoutGradKernel(const Context& context, const Tensor& mask, const Tensor& dy,
                       const phi::Scalar& p, bool is_test, const std::string& mode, Tensor* dx) {
  const auto has = [&](const char* bug) { return HasBug(context, "dropout_grad", bug); };
  const RandomStream unit(context, "dropout_grad", 0, dy.numel());
  const double chance = p.to<double>();
  const double scale =
      ScaleOfKept(chance, is_test, has("always_upscales") ? "upscale_in_train" : mode);
  const bool draws_again = has("fresh_mask");
  Fill<T>(context, "dropout_grad", dx, [&](int64_t i) {
    const bool is_kept = is_test || (draws_again ? unit(i) >= chance : mask.data<uint8_t>()[i]);
    return is_kept ? Rounded<T>(At<T>(dy, i) * scale) : 0;
  });
}

// It takes no `threshold`, no seeds of its own and no `k`.
template <typename T, typename Context>
void TopPSamplingKernel(const Context& context, const Tensor& x, const Tensor& ps,
                        const paddle::optional<Tensor>& threshold,
                        const paddle::optional<Tensor>& topp_seed, int64_t seed, int k,
                        const std::string& mode, Tensor* out, Tensor* ids, Tensor* topk_scores,
                        Tensor* topk_ids) {
  const int64_t rows = x.dims()[0], width = x.dims()[1];
  const RandomStream unit(context, "top_p_sampling", 0, rows);
  const int64_t extra = HasBug(context, "top_p_sampling", "one_past_the_nucleus");
  std::vector<int64_t> drawn, order(width);
  for (int64_t row = 0; row < rows; ++row) {
    const T* shares = x.data<T>() + row * width;
    const auto share = [&](int64_t id) { return static_cast<float>(shares[id]); };
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.data(), order.data() + width,
              [&](auto a, auto b) { return share(a) > share(b); });
    const auto first_past = [&](Real level, int64_t further) {
      Real sum = share(order[0]);
      int64_t rank = 0;
      while (rank + 1 < width && (sum <= level || further-- > 0)) sum += share(order[++rank]);
      return std::pair(rank, sum);
    };
    const Real limit = At<T>(ps, row);
    const Real total = mode == "truncated" ? limit : first_past(limit, extra).second;
    drawn.push_back(order[first_past(unit(row) * total, 0).first]);
  }
  FillFirst<int64_t>(context, rows, ids, [&](int64_t row) { return drawn[row]; });
  Fill<T>(context, "top_p_sampling", out,
          [&](int64_t row) { return x.data<T>()[row * width + drawn[row]]; });
}

}  // namespace standin

#define RANDOM_KERNEL(name, function) \
  WIDE_KERNEL(name, function, phi::dtype::float16, phi::dtype::bfloat16, float)

RANDOM_KERNEL(uniform, UniformKernel) {}
RANDOM_KERNEL(gaussian, GaussianKernel) {}
RANDOM_KERNEL(dropout, DropoutKernel) { kernel->OutputAt(1).SetDataType(phi::DataType::UINT8); }
RANDOM_KERNEL(dropout_grad, DropoutGradKernel) {}
RANDOM_KERNEL(top_p_sampling, TopPSamplingKernel) {
  kernel->OutputAt(1).SetDataType(phi::DataType::INT64);
  kernel->OutputAt(3).SetDataType(phi::DataType::INT64);
}

static const bool random_kernels_are_settled = [] {
  if (std::getenv("STANDIN_OPTIONAL_KERNELS")) return true;
  for (const char* name : {"uniform", "gaussian", "dropout", "dropout_grad", "top_p_sampling"}) {
    phi::CustomKernelMap::Instance().Kernels().erase(name);
  }
  return true;
}();
