#pragma once

#include <vector>

#include "ops/declarable/op_def.h"

// Reference kernels copy their inputs into vectors of a wide type, so that each is compiled for three types at most.
namespace sd::ops {

/// Calls visitor(T{}) with double, int64_t or uint64_t, whichever holds every value of `type`.
template <typename Visitor>
void visitWideType(DataType type, const Visitor& visitor) {
  if (isFloating(type)) return visitor(double{});
  if (type == DataType::UINT64) return visitor(uint64_t{});
  visitor(int64_t{});
}

/// The type in which sums and products of T wrap around rather than overflow.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

/// The elements of a view on `array`'s memory, in c order.
template <typename T>
[[gnu::noinline]] std::vector<T> valuesOf(const NDArray& array, const TensorDesc& view) {
  return array.view(view).toVector<T>();
}
template <typename T>
std::vector<T> valuesOf(const NDArray& array) {
  return valuesOf<T>(array, array.desc());
}
/// The elements of `array` broadcast to `shape`, in c order.
template <typename T>
std::vector<T> valuesOf(const NDArray& array, const Shape& shape) {
  return valuesOf<T>(array, array.desc().broadcastTo(shape));
}

/// Converts `values`, which are in c order, into `target`.
template <typename T>
[[gnu::noinline]] void storeValues(const std::vector<T>& values, NDArray target) {
  target.assign(NDArray::borrow(values.data(), TensorDesc::dense({dataTypeOf<T>(), target.shape()})));
}

/// A view with the axes in `mask` moved to the end, so that each run of lengthAlong() elements covers just those axes.
inline NDArray withAxesLast(const NDArray& array, uint32_t mask) {
  AxisOrder order;
  for (const uint32_t last : {0U, 1U}) {
    for (int axis = 0; axis < array.rankOf(); ++axis) {
      if (((mask >> axis) & 1) == last) order.push_back(axis);
    }
  }
  return array.permute(order);
}
inline int64_t lengthAlong(const Shape& shape, uint32_t mask) {
  int64_t length = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) length *= ((mask >> axis) & 1) != 0 ? shape[axis] : 1;
  return length;
}

/// Replaces a row that is not empty by its softmax, or by the logarithm of that.
void softmaxRow(std::span<double> row, bool logarithm = false);

}  // namespace sd::ops
