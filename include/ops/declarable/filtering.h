#pragma once

#include "ops/declarable/declarable_op.h"

// Ops that keep some elements, so that the size of their results depends on the data.
namespace sd::ops {

/// x: the positions of the elements that are not zero, in c order, as i64[rank, count].
SD_DECLARE_OP(non_zero);

/// x, condition: the slices of x for which the bool vector holds. I: axis; without it, x is flattened.
SD_DECLARE_OP(compress);

/// x: its distinct slices, where each first occurs, which one each slice of x is, and how often each occurs.
/// All NaNs are equal, and sort last. I: axis; without it, x is flattened. B: sorted = true, or else as they occur.
SD_DECLARE_OP(unique_slices);

}  // namespace sd::ops
