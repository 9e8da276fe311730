#pragma once

#include "array/function_ref.h"
#include "array/shape.h"

// For kernels that work along some axes. Bit i of a mask stands for axis i.
namespace sd::cpu {

/// A dense array as [outer, length, inner], where the middle is the axes in a mask.
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  /// `order` must keep those axes together.
  static AxisSplit of(const Shape& shape, const AxisOrder& order, uint32_t mask);
};

/// The array's memory order with the axes in `mask` moved to the end, in c order.
AxisOrder orderWithInnermost(const TensorDesc& array, uint32_t mask);
/// The array's memory order if that keeps the axes in `mask` together, else orderWithInnermost().
AxisOrder orderWithAdjacent(const TensorDesc& array, uint32_t mask);

/// Shares out the columns of `matrices` matrices, about `grain` elements or more at a time, as
/// visit(matrix, firstColumn, columns).
void forColumnRanges(int64_t matrices, int64_t rows, int64_t columns, int64_t grain, int threads,
                     FunctionRef<void(int64_t, int64_t, int64_t)> visit);

}  // namespace sd::cpu
