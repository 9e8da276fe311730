#pragma once

#include "ops/declarable/declarable_op.h"

// libnd4j's lists, which are TensorFlow's tensor arrays: sequences that grow, and whose places may be unwritten. A
// write gives a new list. Each op may have further inputs, its flows; the last of them that is a list stands in for
// the first input.
namespace sd::ops {

/// size?: a list of unwritten places, twice: as its handle and as its first flow.
SD_DECLARE_OP(create_list);
/// list, index, value: the list with that place written. A negative index counts from one past the end.
SD_DECLARE_OP(write_list);
/// list, index: that item.
SD_DECLARE_OP(read_list);
/// list, indices, values: the list with the rows written to those places. The one index -1 means 0, 1, 2 and so on.
SD_DECLARE_OP(scatter_list);
/// list, indices: those items, stacked. The one index -1 means all.
SD_DECLARE_OP(gather_list);
/// list, values, lengths: the list with blocks of that many rows written to its first places.
SD_DECLARE_OP(split_list);
/// list: its items, joined along their first axis.
SD_DECLARE_OP(concat_list);
/// list: its number of places, as an INT64 scalar.
SD_DECLARE_OP(size_list);

}  // namespace sd::ops
