#pragma once

#include "ops/declarable/declarable_op.h"

// Lookups and updates by position. An index may be negative; out of range it is an error.
namespace sd::ops {

/// x, begins?, ends?, strides?: TensorFlow's StridedSlice, as a view. I: the masks for begin, ellipsis, end, new axis
/// and shrink, in which bit i is entry i; then, without the inputs, all begins, all ends and all strides.
SD_DECLARE_OP(strided_slice);
/// x, indices of the same rank: each index replaces its own position along one axis. I: the axis = 0.
SD_DECLARE_OP(gather_elements);
/// x, indices: the indices' last axis lists a position on x's leading axes, and selects the slice there.
/// I: the number of leading axes that x and the indices share as a batch = 0.
SD_DECLARE_OP(gather_nd);

/// x, indices, updates of the indices' shape: x with the elements that gather_elements would read updated, in c order.
/// I: the axis = 0, a ScatterMode = Replace.
SD_DECLARE_OP(scatter_elements);

}  // namespace sd::ops
