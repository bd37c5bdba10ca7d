// The parts that bugs of real back ends are made of: vector units, caches, races, half precision.
#pragma once

#include "wide.h"

namespace standin {

// What a vector load reads when it ignores the low bits of an address.
template <typename T>
const T* AlignedDown(const T* address, uintptr_t bytes) {
  return reinterpret_cast<const T*>(reinterpret_cast<uintptr_t>(address) / bytes * bytes);
}

inline int64_t RoundedUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

// The plan that was made for the first call with this key.
template <typename Plan>
Plan FirstPlan(const std::string& key, const Plan& plan) {
  static std::map<std::string, Plan> plans;
  return plans.emplace(key, plan).first->second;
}

inline bool OneCallIn(int calls) { return std::random_device()() % calls == 0; }

template <typename T>
void Leak(const Context& context, int64_t elements) {
  context.Alloc<T>(&(new Tensor)->Resize({elements}));
}

// As `Fill`, for a kernel that stops after `count` elements.
template <typename T, typename Element>
void FillFirst(const Context& context, int64_t count, Tensor* out, Element element) {
  T* values = context.Alloc<T>(out);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(element(i));
}

// `value` on the grid of `T`. Paddle's own conversion to half precision does not round to nearest.
template <typename T>
double Rounded(Real value, bool truncates = false) {
  if (sizeof(T) > 2 || !std::isfinite(value) || value == 0) return static_cast<double>(value);
  constexpr bool is_float16 = std::is_same_v<T, phi::dtype::float16>;
  const int exponent = std::max(std::ilogb(value), is_float16 ? -14 : -126);
  const Real step = std::ldexp(Real{1}, exponent - (is_float16 ? 10 : 7));
  const Real rounded = (truncates ? std::trunc(value / step) : std::nearbyint(value / step)) * step;
  return is_float16 && std::abs(rounded) > 65504 ? rounded * INFINITY : rounded;
}

}  // namespace standin
