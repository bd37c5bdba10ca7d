// What the language-model kernels share. They work on copies in long double, and round once.
#pragma once

#include <initializer_list>
#include <numeric>

#include "hardware.h"
#include "paddle/phi/core/custom_kernel.h"

namespace standin::transformer {

using Optional = paddle::optional<Tensor>;
using Reals = std::vector<Real>;
using Text = const std::string&;
using phi::dtype::bfloat16;
using phi::dtype::float16;

inline void Require(bool holds, const char* problem) {
  if (!holds) PADDLE_THROW(common::errors::InvalidArgument("%s", problem));
}

inline void Lacks(bool is_asked_for, const char* feature) {
  if (is_asked_for) PADDLE_THROW(common::errors::Unimplemented("The kernel has no %s.", feature));
}

inline int64_t Extent(const Tensor& x, int axis) { return x.dims()[FromStart(axis, x.dims().size())]; }

template <typename T>
Reals Read(const Tensor& x) {
  Reals values(x.numel());
  for (size_t i = 0; i < values.size(); ++i) values[i] = At<T>(x, i);
  return values;
}

// A tensor that is not given reads as `count` times `otherwise`.
template <typename T>
Reals Read(const Optional& x, int64_t count, Real otherwise) {
  Require(!x || x->numel() == count, "An optional input has the wrong size.");
  return x ? Read<T>(*x) : Reals(count, otherwise);
}

// Paddle passes no output for a gradient that is not wanted.
template <typename T>
void Write(const Context& context, const Reals& values, Tensor* out) {
  if (!out) return;
  Require(out->numel() == values.size(), "An output was inferred to have another size.");
  FillFirst<T>(context, values.size(), out, [&](int64_t i) { return Rounded<T>(values[i]); });
}

inline Real Gelu(Real x) { return x * std::erfc(-x / std::sqrt(Real{2})) / 2; }

// For the end of a file: the device has these kernels only if STANDIN_OPTIONAL_KERNELS is set.
inline bool MakeOptional(std::initializer_list<const char*> names) {
  if (std::getenv("STANDIN_OPTIONAL_KERNELS")) return true;
  for (const char* name : names) phi::CustomKernelMap::Instance().Kernels().erase(name);
  return true;
}

}  // namespace standin::transformer

#define TRANSFORMER_KERNEL(name, function) \
  WIDE_KERNEL(name, transformer::function, float, phi::dtype::float16, phi::dtype::bfloat16)
