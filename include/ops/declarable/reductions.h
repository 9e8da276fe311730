#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x, axes?: one value for each position along the other axes, in x's type. NaN passes on. Over no elements the result
/// is the neutral value: 0, 1, or the type's lowest or highest value. ReduceArgs holds the arguments.
SD_DECLARE_OP(reduce_sum);
SD_DECLARE_OP(reduce_mean);
SD_DECLARE_OP(reduce_max);
SD_DECLARE_OP(reduce_min);
SD_DECLARE_OP(reduce_prod);
/// The sum of absolute values, the root of the sum of squares, and the sum of squares.
SD_DECLARE_OP(reduce_norm1);
SD_DECLARE_OP(reduce_norm2);
SD_DECLARE_OP(reduce_sqnorm);
/// The same inputs and arguments, and D: the result's type = INT64. Several axes count as one, in c order. NaN wins.
SD_DECLARE_OP(argmax);
SD_DECLARE_OP(argmin);
/// x [batch, channels, ...]: reduce_mean and reduce_max over every later axis, which stays with length 1.
SD_DECLARE_OP(global_avgpool);
SD_DECLARE_OP(global_maxpool);

/// x, axes?: running sums or products over the axes, or over all elements without any. I: exclusive, reverse, then the
/// axes.
SD_DECLARE_OP(cumsum);
SD_DECLARE_OP(cumprod);

struct CumulativeArgs {
  /// Each result leaves out its own element.
  bool exclusive;
  bool reverse;
  /// Bit i: the scan runs over axis i.
  uint32_t axes;

  static CumulativeArgs from(const OpCall& call);
};

struct ReduceArgs {
  /// May be negative. Input 1 overrides them.
  SmallVector<int64_t> axes;
  bool keepDims = false;
  /// No axes mean no reduction, rather than all axes.
  bool noopWithEmptyAxes = false;
  /// argmax and argmin only: the last of equal values wins, rather than the first.
  bool lastIndex = false;

  /// I: axes. B: keepDims (or T0), noopWithEmptyAxes, lastIndex.
  static ReduceArgs from(const OpArgs& args) {
    return {args.iArgs, args.b(0, args.t(0, 0) != 0), args.b(1, false), args.b(2, false)};
  }
  OpArgs encode() const { return {.iArgs = axes, .bArgs = {keepDims, noopWithEmptyAxes, lastIndex}}; }
};

/// Any of the ops above, resolved against its input's shape.
struct ReduceProblem {
  /// Bit i: axis i is reduced.
  uint32_t axes = 0;
  bool keepDims = false;

  static ReduceProblem from(const OpCall& call);

  bool reduces(int64_t axis) const { return ((axes >> axis) & 1) != 0; }
};

}  // namespace sd::ops
