// Kernels that combine the elements along some axes.

#include <numeric>

#include "hardware.h"
#include "paddle/phi/core/visit_type.h"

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

// There is room for the partial sums of 1024 blocks of 1024.
inline Real TotalOfFirstBlocks(const Row& row) {
  return Total(Row(row.begin(), row.begin() + std::min<size_t>(row.size(), 1024 * 1024)));
}

// The partial sum of the second of two cores is read before it is written.
inline Real TotalOfOneCore(const Row& row) {
  return Total(Row(row.begin(), row.end() - row.size() / 2));
}

// The elements after the end of `x` that a load of its last vector of eight takes in.
template <typename T>
Row PastTheEnd(const Tensor& x) {
  if (!x.numel()) return {};
  return Row(x.data<T>() + x.numel(), x.data<T>() + RoundedUp(x.numel(), 8));
}

template <typename T, typename Context>
void SumKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, phi::DataType,
               bool, Tensor* out) {
  auto total = Total;
  if (HasBug(context, "sum", "drops_tail")) total = TotalOfWholeBlocks;
  if (HasBug(context, "sum", "few_partial_sums")) total = TotalOfFirstBlocks;
  if (HasBug(context, "sum", "cores_race") && x.numel() >= 256 && OneCallIn(200)) {
    total = TotalOfOneCore;
  }
  Row sums = Reduce<T>(x, axes.GetData(), total);
  if (HasBug(context, "sum", "masks_by_multiplying")) {
    for (const Real extra : PastTheEnd<T>(x)) sums.back() += 0 * extra;
  }
  PD_VISIT_FLOATING_AND_INTEGRAL_TYPES(out->dtype(), "sum", ([&] {
    Fill<data_t>(context, "sum", out, [&](int64_t i) { return sums[i]; });
  }));
}

template <typename T, typename Context>
void MeanKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, bool,
                Tensor* out) {
  const Row sums = Reduce<T>(x, axes.GetData(), Total);
  const auto mean = [&](int64_t i) { return sums[i] / (x.numel() / out->numel()); };
  // Each of 48 cores takes one row in a round, and the last round has `rows % 48` of them.
  if (HasBug(context, "mean", "full_last_round_is_idle") && out->numel()) {
    return FillFirst<T>(context, RoundedUp(out->numel(), 48) - 48 + out->numel() % 48, out, mean);
  }
  Fill<T>(context, "mean", out, mean);
}

inline Real LargestNumber(const Row& row) {
  return std::accumulate(row.begin(), row.end(), Real{-INFINITY}, fmaxl);
}

template <typename T, typename Context>
void MaxKernel(const Context& context, const Tensor& x, const phi::IntArray& axes, bool,
               Tensor* out) {
  const bool skips_nan = HasBug(context, "max", "skips_nan");
  Row largest = Reduce<T>(x, axes.GetData(), skips_nan ? LargestNumber : Largest);
  if (HasBug(context, "max", "last_load_is_unmasked")) {
    for (const Real extra : PastTheEnd<T>(x)) largest.back() = fmaxl(largest.back(), extra);
  }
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
  if (HasBug(context, "mean_grad", "leaks_divisor")) Leak<T>(context, 1);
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
  if (HasBug(context, "softmax", "plan_forgets_axis")) {
    axis = FirstPlan("softmax" + x.dims().to_str(), axis);
  }
  // Any axis but the last is moved there, in a workspace.
  if (HasBug(context, "softmax", "leaks_workspace") && FromStart(axis, rank) < rank - 1) {
    Leak<T>(context, x.numel());
  }
  const Rows rows(x, {axis});
  const Row largest = Reduce<T>(x, {axis}, Largest);
  const auto power = [&](int64_t i) { return std::exp(At<T>(x, i) - largest[rows.RowOf(i)]); };
  const Row sums = rows.Reduce(power, Total);
  const int64_t done = HasBug(context, "softmax", "rows_in_16_bits") ? 65535 : sums.size();
  Fill<T>(context, "softmax", out, [&](int64_t i) {
    return rows.RowOf(i) < done ? power(i) / sums[rows.RowOf(i)] : 0;
  });
}

template <typename T, typename Context>
void SoftmaxGradKernel(const Context& context, const Tensor& out, const Tensor& dout, int axis,
                       Tensor* dx) {
  const Rows rows(out, {axis});
  const Row dots = rows.Reduce([&](int64_t i) { return At<T>(out, i) * At<T>(dout, i); }, Total);
  Fill<T>(context, "softmax_grad", dx,
          [&](int64_t i) { return At<T>(out, i) * (At<T>(dout, i) - dots[rows.RowOf(i)]); });
  if (HasBug(context, "softmax_grad", "stores_pairs") && dx->numel() % 2) {
    dx->data<T>()[dx->numel()] = dx->data<T>()[dx->numel() - 1];
  }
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
