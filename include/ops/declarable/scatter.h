#pragma once

#include "ops/declarable/declarable_op.h"

// Ops that give x with some slices changed. Updates apply in the order of their indices, so of repeated indices the
// last replacement wins. An index may be negative; out of range it is an error.
namespace sd::ops {

/// x, indices, updates: along axis 0. The updates' shape is that of the indices, followed by x's other axes.
SD_DECLARE_OP(scatter_upd);
SD_DECLARE_OP(scatter_add);
SD_DECLARE_OP(scatter_sub);
SD_DECLARE_OP(scatter_mul);
SD_DECLARE_OP(scatter_div);
SD_DECLARE_OP(scatter_max);
SD_DECLARE_OP(scatter_min);
/// x, indices, updates: the indices' last axis lists a position on x's leading axes. I: a ScatterMode = Replace.
SD_DECLARE_OP(scatter_nd_update);

/// All but the first follow the pairwise op of that name.
enum class ScatterMode { Replace = 0, Add = 1, Subtract = 2, Multiply = 3, Divide = 4, Maximum = 5, Minimum = 6 };

/// Any of the ops above, with x and the updates seen as lists of slices.
struct ScatterProblem {
  enum Input : size_t { kX, kIndices, kUpdates };

  ScatterMode mode = ScatterMode::Replace;
  /// The leading axes of x. Each update has one index for each.
  Shape indexed;
  int64_t updates = 0;
  int64_t sliceLength = 1;

  /// Makes every check of the op's shape rule.
  static ScatterProblem from(const OpCall& call);
};

}  // namespace sd::ops
