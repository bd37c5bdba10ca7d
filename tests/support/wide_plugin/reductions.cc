// Kernels that combine the elements along some axes.

#include <numeric>

#include "paddle/phi/core/visit_type.h"
#include "wide.h"

namespace standin {

using Row = std::vector<Real>;

// Sorts a tensor's elements into rows: one for each element of a reduction's result.
class Rows {
 public:
  // No axes means all of them.
  Rows(const Tensor& x, const Shape& axes) : shape_(ShapeOf(x)) {
    Shape kept = axes.empty() ? Shape(shape_.size(), 1) : shape_;
    for (const int64_t axis : axes) {
      if (!kept.empty()) kept[FromStart(axis, kept.size())] = 1;
    }
    count_ = phi::product(phi::make_ddim(kept));
    strides_ = StridesOf(kept);
    for (size_t axis = 0; axis < kept.size(); ++axis) strides_[axis] *= kept[axis] != 1;
  }

  int64_t RowOf(int64_t i) const { return Offset(i, shape_, strides_); }

  // `combine` of each row, whose elements are `element(i)`.
  template <typename Element, typename Combine>
  Row Reduce(Element element, Combine combine) const {
    std::vector<Row> rows(count_);
    const int64_t elements = phi::product(phi::make_ddim(shape_));
    for (int64_t i = 0; i < elements; ++i) rows[RowOf(i)].push_back(element(i));
    Row results;
    for (const Row& row : rows) results.push_back(combine(row));
    return results;
  }

 private:
  Shape shape_, strides_;
  int64_t count_;
};

inline Real Total(const Row& row) { return std::accumulate(row.begin(), row.end(), Real{0}); }

inline Real Largest(const Row& row) {
  return std::accumulate(row.begin(), row.end(), Real{-INFINITY}, Larger<Real>());
}

template <typename T>
Row Reduce(const Tensor& x, const Shape& axes, Real combine(const Row&)) {
  return Rows(x, axes).Reduce([&](int64_t i) { return At<T>(x, i); }, combine);
}

inline Real TotalOfWholeBlocks(const Row& row) {
  constexpr size_t kBlock = 16;
  return Total(Row(row.begin(), row.end() - (row.size() > kBlock ? row.size() % kBlock : 0)));
}

template <typename T, typename Context>
void SumKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, phi::DataType,
               bool, Tensor* out) {
  const bool drops_tail = HasBug(context, "sum", "drops_tail");
  const Row sums = Reduce<T>(x, axes.GetData(), drops_tail ? TotalOfWholeBlocks : Total);
  PD_VISIT_FLOATING_AND_INTEGRAL_TYPES(out->dtype(), "sum", ([&] {
    Fill<data_t>(context, "sum", out, [&](int64_t i) { return sums[i]; });
  }));
}

template <typename T, typename Context>
void MeanKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, bool,
                Tensor* out) {
  const Row sums = Reduce<T>(x, axes.GetData(), Total);
  Fill<T>(context, "mean", out, [&](int64_t i) { return sums[i] / (x.numel() / out->numel()); });
}

inline Real LargestNumber(const Row& row) {
  return std::accumulate(row.begin(), row.end(), Real{-INFINITY}, fmaxl);
}

template <typename T, typename Context>
void MaxKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, bool,
               Tensor* out) {
  const bool skips_nan = HasBug(context, "max", "skips_nan");
  const Row largest = Reduce<T>(x, axes.GetData(), skips_nan ? LargestNumber : Largest);
  Fill<T>(context, "max", out, [&](int64_t i) { return largest[i]; });
}

// `T` is the dtype of `dout`, which a sum may have changed from that of `x`.
template <typename T, typename Context>
void SumGradKernel(const Context& context, const Tensor& x, const Tensor& dout,
                   const phi::IntArray& axes, bool, bool over_all, Tensor* dx) {
  const Rows rows(x, over_all ? Shape() : axes.GetData());
  PD_VISIT_FLOATING_TYPES(x.dtype(), "sum_grad", ([&] {
    Fill<data_t>(context, "sum_grad", dx, [&](int64_t i) { return At<T>(dout, rows.RowOf(i)); });
  }));
}

template <typename T, typename Context>
void MeanGradKernel(const Context& context, const Tensor& x, const Tensor& dout,
                    const phi::IntArray& axes, bool, bool over_all, Tensor* dx) {
  const Rows rows(x, over_all ? Shape() : axes.GetData());
  const int64_t means = HasBug(context, "mean_grad", "counts_all_elements") ? 1 : dout.numel();
  Fill<T>(context, "mean_grad", dx,
          [&](int64_t i) { return At<T>(dout, rows.RowOf(i)) / (x.numel() / means); });
}

template <typename T, typename Context>
void SoftmaxKernel(const Context& context, const Tensor& x, int axis, Tensor* out) {
  const int rank = x.dims().size();
  if (HasBug(context, "softmax", "no_negative_axis") && axis < -1) {
    PADDLE_THROW(common::errors::OutOfRange("Axis %d is not in [0, %d).", axis, rank));
  }
  const Rows rows(x, {axis});
  const Row largest = Reduce<T>(x, {axis}, Largest);
  const auto power = [&](int64_t i) { return std::exp(At<T>(x, i) - largest[rows.RowOf(i)]); };
  const Row sums = rows.Reduce(power, Total);
  Fill<T>(context, "softmax", out, [&](int64_t i) { return power(i) / sums[rows.RowOf(i)]; });
}

template <typename T, typename Context>
void SoftmaxGradKernel(const Context& context, const Tensor& out, const Tensor& dout, int axis,
                       Tensor* dx) {
  const Rows rows(out, {axis});
  const Row dots = rows.Reduce([&](int64_t i) { return At<T>(out, i) * At<T>(dout, i); }, Total);
  Fill<T>(context, "softmax_grad", dx,
          [&](int64_t i) { return At<T>(out, i) * (At<T>(dout, i) - dots[rows.RowOf(i)]); });
}

}  // namespace standin

WIDE_KERNEL(sum, SumKernel, float, double) {
  kernel->OutputAt(0).SetDataType(phi::DataType::UNDEFINED);
}
WIDE_KERNEL(sum_grad, SumGradKernel, float, double) {
  kernel->OutputAt(0).SetDataType(phi::DataType::UNDEFINED);
}
WIDE_KERNEL(mean, MeanKernel, float, double) {}
WIDE_KERNEL(mean_grad, MeanGradKernel, float, double) {}
WIDE_KERNEL(max, MaxKernel, float, double) {}
WIDE_KERNEL(softmax, SoftmaxKernel, float, double) {}
WIDE_KERNEL(softmax_grad, SoftmaxGradKernel, float, double) {}
