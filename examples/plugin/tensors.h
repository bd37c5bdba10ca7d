// Short names for Paddle's types, and the places of a tensor's elements.
#pragma once

#include <vector>

#include "paddle/phi/backends/custom/custom_context.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/kernel_registry.h"

namespace tensors {

using Context = phi::CustomContext;
using Tensor = phi::DenseTensor;
using Shape = std::vector<int64_t>;

inline Shape ShapeOf(const Tensor& tensor) { return phi::vectorize(tensor.dims()); }

// Where element `index` of a row-major tensor of this shape lies, under other strides.
inline int64_t Offset(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace tensors
