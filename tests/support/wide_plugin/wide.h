// What the wide plug-in's kernels share. They compute in long double, and round once.
#pragma once

#include <algorithm>
#include <cmath>

#include "../standin_plugin/kernel.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/common/scalar.h"

namespace standin {

using Real = long double;

// Whether the file of faults names this bug.
inline bool HasBug(const Context& context, const char* kernel, const char* bug) {
  return FaultOf(context, kernel, 0) == bug;
}

template <typename T>
Real Widened(T value) {
  return static_cast<std::conditional_t<sizeof(T) == 2, float, T>>(value);
}

template <typename T>
Real At(const Tensor& x, int64_t i) {
  return Widened(x.data<T>()[i]);
}

template <typename T>
struct Larger {
  T operator()(T a, T b) const { return a > b || std::isnan(a) ? a : b; }
};

inline int FromStart(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

inline Shape StridesOf(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace standin

#define WIDE_KERNEL(name, function, ...) \
  PD_REGISTER_PLUGIN_KERNEL(name, standin, ALL_LAYOUT, standin::function, __VA_ARGS__)
