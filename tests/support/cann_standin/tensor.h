// Strided tensors whose elements are read and written as doubles.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

using Shape = std::vector<int64_t>;

// The numbers are those of aclDataType.
enum class Type {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt8 = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 6,
  kInt64 = 9,
  kFloat64 = 11,
  kBool = 12,
  kBfloat16 = 27,
};

struct Bfloat16 {
  uint16_t bits = 0;

  Bfloat16() = default;
  explicit Bfloat16(float value) {
    uint32_t wide;
    std::memcpy(&wide, &value, sizeof wide);
    bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // to nearest, ties to even
  }
  explicit operator double() const {
    uint32_t wide = uint32_t{bits} << 16;
    float value;
    std::memcpy(&value, &wide, sizeof value);
    return value;
  }
};

// Calls `use` with a value of the C++ type. For any other type it does nothing.
template <typename Use>
void with_type(Type type, Use use) {
  switch (type) {
    case Type::kFloat32: return use(float{});
    case Type::kFloat16: return use(_Float16{});
    case Type::kInt8: return use(int8_t{});
    case Type::kInt32: return use(int32_t{});
    case Type::kUint8: return use(uint8_t{});
    case Type::kInt16: return use(int16_t{});
    case Type::kInt64: return use(int64_t{});
    case Type::kFloat64: return use(double{});
    case Type::kBool: return use(bool{});
    case Type::kBfloat16: return use(Bfloat16{});
  }
}

inline int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

struct Tensor {
  Type type;
  void* data;
  Shape shape = {};
  Shape strides = {};
  int64_t offset = 0;

  // Where element `index` lies, once this tensor is broadcast to `whole`.
  int64_t position(int64_t index, const Shape& whole) const {
    int64_t position = offset;
    for (size_t back = 1; back <= shape.size() && back <= whole.size(); ++back) {
      size_t axis = shape.size() - back;
      int64_t size = whole[whole.size() - back];
      if (shape[axis] > 1) position += index % size * strides[axis];
      index /= size;
    }
    return position;
  }

  double get(int64_t index = 0, const Shape& whole = {}) const {
    double value = 0;
    with_type(type, [&](auto element) {
      value = double(static_cast<decltype(element)*>(data)[position(index, whole)]);
    });
    return value;
  }

  void set(int64_t index, double value) const {
    with_type(type, [&](auto element) {
      using Element = decltype(element);
      static_cast<Element*>(data)[position(index, shape)] = Element(value);
    });
  }
};
