// Optional kernels: products with a bias or an accumulator, and products with quantized weights.

#include "transformer.h"

namespace standin::transformer {

// Row-major. A tensor's leading axes are its rows.
struct Matrix {
  template <typename T>
  static Matrix Of(const Tensor& x) {
    return {RowsOf(x), Extent(x, -1), Read<T>(x)};
  }

  static int64_t RowsOf(const Tensor& x) { return common::flatten_to_2d(x.dims(), x.dims().size() - 1)[0]; }

  Matrix Transposed(bool is_wanted = true) const {
    if (!is_wanted) return *this;
    Matrix result{columns, rows, values};
    for (size_t i = 0; i < values.size(); ++i) result.values[i % columns * rows + i / columns] = values[i];
    return result;
  }

  Matrix operator*(const Matrix& other) const {
    Require(columns == other.rows, "The inner dimensions differ.");
    Matrix result{rows, other.columns, Reals(rows * other.columns)};
    const Real *a = values.data(), *b = other.values.data();
    Real* c = result.values.data();
    for (int64_t i = 0; i < rows; ++i, c += other.columns) {
      for (int64_t k = 0; k < columns; ++k, ++a) {
        for (int64_t j = 0; j < other.columns; ++j) c[j] += *a * b[k * other.columns + j];
      }
    }
    return result;
  }

  // A shorter `addend` is repeated.
  Matrix operator+(const Reals& addend) const {
    Matrix result = *this;
    for (size_t i = 0; i < values.size(); ++i) result.values[i] += addend[i % addend.size()];
    return result;
  }

  Matrix ColumnSums() const { return Matrix{1, rows, Reals(rows, 1)} * *this; }

  int64_t rows, columns;
  Reals values;
};

template <typename T, typename Context>
void GemmKernel(const Context& context, const Tensor& x, const Tensor& y, const Tensor& bias,
                bool trans_x, bool trans_y, Text activation, Tensor* out, Tensor*) {
  Require(activation == "none" || activation == "relu" || activation == "gelu", "The activation is unknown.");
  Matrix result = Matrix::Of<T>(x).Transposed(trans_x) * Matrix::Of<T>(y).Transposed(trans_y) + Read<T>(bias);
  if (activation == "relu") for (Real& value : result.values) value = value < 0 ? 0 : value;
  if (activation == "gelu") for (Real& value : result.values) value = Gelu(value);
  Write<T>(context, result.values, out);
}

template <typename T, typename Context>
void GemmGradKernel(const Context& context, const Tensor& x, const Tensor& y, const Optional&,
                    const Tensor& out_grad, bool trans_x, bool trans_y, Text activation,
                    Tensor* x_grad, Tensor* y_grad, Tensor* bias_grad) {
  Lacks(activation != "none", "gradient through an activation");
  const Matrix dy = Matrix::Of<T>(out_grad);
  Write<T>(context, (dy * Matrix::Of<T>(y).Transposed(!trans_y)).Transposed(trans_x).values, x_grad);
  Write<T>(context, (Matrix::Of<T>(x).Transposed(!trans_x) * dy).Transposed(trans_y).values, y_grad);
  Write<T>(context, dy.ColumnSums().values, bias_grad);
}

// Like Paddle's own kernels, it adds into the memory of the given gradient.
template <typename Held>
void Accumulate(const Context& context, const Matrix& added, const Optional& before, Tensor* out) {
  if (before) *out = *before;
  Write<Held>(context, (added + Read<Held>(before, added.values.size(), 0)).values, out);
}

template <typename T, typename Context>
void ParamGradAddKernel(const Context& context, const Tensor& x, const Tensor& dout,
                        const Optional& dweight, const Optional& dbias, bool multi_precision,
                        bool has_bias, Tensor* dweight_out, Tensor* dbias_out) {
  const auto accumulate = multi_precision ? Accumulate<float> : Accumulate<T>;
  const Matrix dy = Matrix::Of<T>(dout);
  accumulate(context, Matrix::Of<T>(x).Transposed() * dy, dweight, dweight_out);
  if (has_bias) accumulate(context, dy.ColumnSums(), dbias, dbias_out);
}

template <typename T, typename Context>
void Int8MatmulKernel(const Context& context, const Tensor& x, const Tensor& y, bool transpose_x,
                      bool transpose_y, Tensor* out) {
  Lacks(y.dims().size() != 2 || x.dims().size() != 2, "int8 product but that of two matrices");
  const Matrix result = Matrix::Of<T>(x).Transposed(transpose_x) * Matrix::Of<T>(y).Transposed(transpose_y);
  Write<int32_t>(context, result.values, out);
}

// The device's layout of weights is their transpose. In int4, a byte holds two columns' levels,
// each raised by 8.
template <typename T, typename Context>
void WeightQuantizeKernel(const Context& context, const Tensor& x, Text algo, int, int group_size,
                          Tensor* out, Tensor* scale_out) {
  const bool is_int4 = algo == "weight_only_int4", has_wide_scales = algo == "llm.int8";
  const int64_t rows = Extent(x, 0), columns = Extent(x, 1), group = group_size < 0 ? rows : group_size;
  const Real most = is_int4 ? 7 : 127;
  const Reals weights = Read<T>(x);
  Reals scales(scale_out->numel());
  const auto scale_of = [&](int64_t i) -> Real& { return scales[i / columns / group * columns + i % columns]; };
  for (int64_t i = 0; i < x.numel(); ++i) scale_of(i) = std::max(scale_of(i), std::abs(weights[i]) / most);
  const auto has = [&](const char* bug) { return !has_wide_scales && HasBug(context, "weight_quantize", bug); };
  const bool truncates = has("truncates_levels");
  // This is right too. With a scale that is rounded first, a level near a tie may change.
  if (has("divides_by_stored_scale")) for (Real& scale : scales) scale = Rounded<T>(scale);
  int8_t* bytes = context.template Alloc<int8_t>(out);
  for (int64_t i = 0; i < x.numel(); ++i) {
    const Real exact = std::clamp(weights[i] / scale_of(i), -most, most);
    const int level = truncates ? exact : std::round(exact), column = i % columns;
    int8_t& byte = bytes[(is_int4 ? column / 2 : column) * rows + i / columns];
    byte = !is_int4 ? level : column % 2 ? byte | (level + 8) << 4 : level + 8;
  }
  (has_wide_scales ? Write<float> : Write<T>)(context, scales, scale_out);
}

template <typename T>
Matrix Dequantized(const Tensor& levels, const Tensor& scales, bool is_int4, int group_size,
                   bool shortens_scales = false) {
  const int64_t rows = Extent(levels, 1), columns = Extent(scales, -1), group = group_size < 0 ? rows : group_size;
  Matrix weights{rows, columns, Reals(rows * columns)};
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = i / columns, column = i % columns;
    const int8_t byte = levels.data<int8_t>()[(is_int4 ? column / 2 : column) * rows + row];
    const int level = is_int4 ? (byte >> column % 2 * 4 & 15) - 8 : byte;
    const Real scale = At<T>(scales, row / group * columns + column);
    weights.values[i] = level * (shortens_scales ? Rounded<bfloat16>(scale) : scale);
  }
  return weights;
}

template <typename T, typename Context>
void WeightDequantizeKernel(const Context& context, const Tensor& levels, const Tensor& scales,
                            Text algo, int group_size, Tensor* out) {
  const bool shortens = HasBug(context, "weight_dequantize", "scales_pass_through_bfloat16");
  Write<T>(context, Dequantized<T>(levels, scales, algo == "weight_only_int4", group_size, shortens).values, out);
}

template <typename T, typename Context>
void WeightOnlyKernel(const Context& context, const Tensor& x, const Tensor& levels,
                      const Optional& bias, const Tensor& scales, Text dtype, int, int group_size,
                      Tensor* out) {
  const Matrix weights = Dequantized<T>(levels, scales, dtype == "int4", group_size);
  Write<T>(context, (Matrix::Of<T>(x) * weights + Read<T>(bias, weights.columns, 0)).values, out);
}

template <typename T, typename Context>
void WeightOnlyGradKernel(const Context& context, const Tensor&, const Tensor& levels,
                          const Optional&, const Tensor& scales, const Tensor& out_grad, Text dtype,
                          int, int group_size, Tensor* x_grad) {
  const Matrix weights = Dequantized<T>(levels, scales, dtype == "int4", group_size);
  Write<T>(context, (Matrix::Of<T>(out_grad) * weights.Transposed()).values, x_grad);
}

}  // namespace standin::transformer

#define HALF_KERNEL(name, function) \
  WIDE_KERNEL(name, transformer::function, phi::dtype::float16, phi::dtype::bfloat16)

TRANSFORMER_KERNEL(fused_gemm_epilogue, GemmKernel) {}
TRANSFORMER_KERNEL(fused_gemm_epilogue_grad, GemmGradKernel) {}
TRANSFORMER_KERNEL(fused_linear_param_grad_add, ParamGradAddKernel) {
  for (int output : {0, 1}) kernel->OutputAt(output).SetDataType(phi::DataType::UNDEFINED);
}
HALF_KERNEL(weight_quantize, WeightQuantizeKernel) {
  kernel->OutputAt(0).SetDataType(phi::DataType::INT8);
  kernel->OutputAt(1).SetDataType(phi::DataType::UNDEFINED);
}
HALF_KERNEL(weight_dequantize, WeightDequantizeKernel) {}
HALF_KERNEL(weight_only_linear, WeightOnlyKernel) {}
HALF_KERNEL(weight_only_linear_grad, WeightOnlyGradKernel) {}
// ANY means ALL_LAYOUT. Under that name, the macro's symbols would be those of the float matmul.
PD_REGISTER_PLUGIN_KERNEL(matmul, standin, ANY, standin::transformer::Int8MatmulKernel, int8_t) {
  kernel->OutputAt(0).SetDataType(phi::DataType::INT32);
}

static const bool fused_product_kernels_are_settled = standin::transformer::MakeOptional(
    {"fused_gemm_epilogue", "fused_gemm_epilogue_grad", "fused_linear_param_grad_add", "matmul",
     "weight_quantize", "weight_dequantize", "weight_only_linear", "weight_only_linear_grad"});
