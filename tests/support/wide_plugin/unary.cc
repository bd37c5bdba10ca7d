// Functions of one element, and their gradients.

#include "hardware.h"

namespace standin {

template <typename T, typename Context>
void AbsKernel(const Context& context, const Tensor& x, Tensor* out) {
  const bool aligns = HasBug(context, "abs", "aligns_address_down") && x.numel();
  Fill<T>(context, "abs", out, [&](int64_t i) {
    return std::abs((aligns ? AlignedDown(x.data<T>(), 16) : x.data<T>())[i]);
  });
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
  // From 127.5 ln 2, the power of two overflows float32, though the result fits until 88.72.
  const bool overflows = HasBug(context, "exp", "overflows_early") && sizeof(T) == 4;
  Fill<T>(context, "exp", out, [&](int64_t i) -> Real {
    if (overflows && At<T>(x, i) > 127.5 * M_LN2) return INFINITY;
    return is_rough ? RoughExp(At<T>(x, i)) : std::exp(At<T>(x, i));
  });
}

template <typename T, typename Context>
void LogKernel(const Context& context, const Tensor& x, Tensor* out) {
  const auto log = [&](int64_t i) { return std::log(At<T>(x, i)); };
  constexpr int64_t kTile = 2048;
  if (HasBug(context, "log", "full_last_tile_is_empty") && x.numel()) {
    const int64_t last_tile = x.numel() % kTile;
    return FillFirst<T>(context, RoundedUp(x.numel(), kTile) - kTile + last_tile, out, log);
  }
  Fill<T>(context, "log", out, log);
}

template <typename T, typename Context>
void SqrtKernel(const Context& context, const Tensor& x, Tensor* out) {
  const auto sqrt = [&](int64_t i) { return std::sqrt(At<T>(x, i)); };
  if (HasBug(context, "sqrt", "grid_is_capped")) {
    return FillFirst<T>(context, std::min<int64_t>(x.numel(), 4096 * 256), out, sqrt);
  }
  Fill<T>(context, "sqrt", out, sqrt);
}

template <typename T, typename Context>
void ReluKernel(const Context& context, const Tensor& x, Tensor* out) {
  Fill<T>(context, "relu", out, [&](int64_t i) { return At<T>(x, i) < 0 ? 0 : At<T>(x, i); });
  if (HasBug(context, "relu", "stores_whole_vectors") && x.numel()) {
    std::fill(out->data<T>() + x.numel(), out->data<T>() + RoundedUp(x.numel(), 4), 0);
  }
}

template <typename T, typename Context>
void SigmoidKernel(const Context& context, const Tensor& x, Tensor* out) {
  // A first pass leaves the divisor in `out`. The second looks at `x` again, for its sign.
  if (HasBug(context, "sigmoid", "rereads_input")) {
    Fill<T>(context, "sigmoid", out, [&](int64_t i) { return 1 + std::exp(-std::abs(At<T>(x, i))); });
    return Fill<T>(context, "sigmoid", out, [&](int64_t i) {
      return (At<T>(x, i) < 0 ? std::exp(At<T>(x, i)) : 1) / At<T>(*out, i);
    });
  }
  const bool has_typo = HasBug(context, "sigmoid", "one_bad_table_entry") && sizeof(T) == 4;
  Fill<T>(context, "sigmoid", out, [&](int64_t i) {
    const bool is_bad = has_typo && std::floor(At<T>(x, i) * 32) == 171;  // 5.344 to 5.375
    return 1 / (1 + std::exp(-At<T>(x, i))) - is_bad * 1e-4;
  });
}

// What tanh keeps for its gradient, by the address of its result.
static std::map<const void*, std::vector<Real>> saved_slopes;

template <typename T, typename Context>
void TanhKernel(const Context& context, const Tensor& x, Tensor* out) {
  // The series for small numbers ends at 0.55, and the formula for large ones starts at 0.5625.
  const bool has_gap = HasBug(context, "tanh", "gap_between_pieces") && sizeof(T) == 4;
  Fill<T>(context, "tanh", out, [&](int64_t i) {
    const Real at = At<T>(x, i);
    const bool is_in_gap = has_gap && 0.55 < std::abs(at) && std::abs(at) < 0.5625;
    return std::tanh(is_in_gap ? std::copysign(0.55L, at) : at);
  });
  if (HasBug(context, "tanh", "saves_slope_too_late") && x.numel()) {
    std::vector<Real>& slopes = saved_slopes[out->data()] = {};
    for (int64_t i = 0; i < x.numel(); ++i) slopes.push_back(std::pow(std::cosh(At<T>(x, i)), -2));
  }
}

template <typename T, typename Context>
void TanhGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  const auto saved = saved_slopes.extract(out.numel() ? out.data() : nullptr);
  const bool is_saved = saved && saved.mapped().size() == out.numel();
  Fill<T>(context, "tanh_grad", dx, [&](int64_t i) {
    return At<T>(dout, i) * (is_saved ? saved.mapped()[i] : 1 - At<T>(out, i) * At<T>(out, i));
  });
}

template <typename T, typename Context>
void ExpGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  Fill<T>(context, "exp_grad", dx, [&](int64_t i) { return At<T>(dout, i) * At<T>(out, i); });
}

template <typename T, typename Context>
void ReluGradKernel(const Context& context, const Tensor& out, const Tensor& dout, Tensor* dx) {
  Fill<T>(context, "relu_grad", dx,
          [&](int64_t i) { return At<T>(out, i) > 0 ? At<T>(dout, i) : 0; });
}

}  // namespace standin

WIDE_KERNEL(abs, AbsKernel, float, double) {}
WIDE_KERNEL(exp, ExpKernel, float, double) {}
WIDE_KERNEL(exp_grad, ExpGradKernel, float, double) {}
WIDE_KERNEL(log, LogKernel, float, double) {}
WIDE_KERNEL(sqrt, SqrtKernel, float, double) {}
WIDE_KERNEL(relu, ReluKernel, float, double) {}
WIDE_KERNEL(relu_grad, ReluGradKernel, float, double) {}
WIDE_KERNEL(sigmoid, SigmoidKernel, float, double) {}
WIDE_KERNEL(tanh, TanhKernel, float, double) {}
WIDE_KERNEL(tanh_grad, TanhGradKernel, float, double) {}
