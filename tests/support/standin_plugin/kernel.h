// What the stand-in's kernels share: short names, indexing, and faults on demand.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "paddle/phi/backends/custom/custom_context.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/kernel_registry.h"

namespace standin {

using Context = phi::CustomContext;
using Tensor = phi::DenseTensor;
using Shape = std::vector<int64_t>;

// The file that $STANDIN_FAULTS names has lines of `KERNEL FAULT DEVICE`; device -1 means both.
// It is read at every call, so that a test can break and mend a chip under a running worker.
inline std::string FaultOf(const Context& context, const std::string& kernel) {
  const char* path = std::getenv("STANDIN_FAULTS");
  std::ifstream lines(path ? path : "");
  const int here = context.GetPlace().GetDeviceId();
  std::string name, fault;
  for (int device; lines >> name >> fault >> device;) {
    if (name == kernel && (device < 0 || device == here)) return fault;
  }
  return "";
}

// Sets `out[i] = element(i)`, unless a fault of this kernel's gets in the way.
template <typename T, typename Element>
void Fill(const Context& context, const char* kernel, Tensor* out, Element element) {
  const std::string fault = FaultOf(context, kernel);
  if (fault == "crash") std::raise(SIGSEGV);
  if (fault == "slow") usleep(50'000);
  while (fault == "hang") pause();
  while (fault == "eat_memory") std::memset(std::malloc(1 << 20), 1, 1 << 20), usleep(500);

  T* values = context.Alloc<T>(out);
  const int64_t count = out->numel() - (fault == "skip_last");
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(element(i));
  if (fault == "wrong" && count > 0) {
    T& last = values[count - 1];
    last = static_cast<T>(last == static_cast<T>(1) ? 0 : 1);
  }
}

inline Shape ShapeOf(const Tensor& tensor) { return phi::vectorize(tensor.dims()); }

// Where element `index` of a row-major tensor of this shape lies, under other strides.
inline int64_t Offset(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace standin
