#pragma once

#include "ops/declarable/declarable_op.h"

// Ops that only rearrange x, which a graph does through strides. Axes may be negative. An input that lists sizes or
// axes holds integers of any type, and overrides the arguments that say the same.
namespace sd::ops {

SD_DECLARE_OP(identity);

/// x, shape?: x's elements, read and refilled in c order. One size may be -1.
SD_DECLARE_OP(reshape);

struct ReshapeArgs {
  Shape shape;
  /// A size of 0 stands for x's size on that axis, as in ONNX without allowzero.
  bool zeroCopies = false;

  /// I: the shape, optionally after libnd4j's c-order marker -99. B: zeroCopies.
  static ReshapeArgs from(const OpArgs& args);
  OpArgs encode() const { return {.iArgs = shape, .bArgs = {zeroCopies}}; }
};

/// x. I: axis = 1, in [-rank, rank]. A matrix of the axes before it by the rest.
SD_DECLARE_OP(flatten_2d);
/// x, order?. I: order. Result axis i is x's axis order[i]; with no order the axes are reversed. The two are the same.
SD_DECLARE_OP(permute);
SD_DECLARE_OP(transpose);
/// x, axes?. I: axes. Drops those axes, which must have length 1; none means all that have.
SD_DECLARE_OP(squeeze);
/// x, axes?. I: axes, counted in the result. Inserts axes of length 1.
SD_DECLARE_OP(expand_dims);
/// x, begins?, sizes?. I: all begins, then all sizes, one of each per axis. A size of -1 runs to the end.
SD_DECLARE_OP(slice);

/// x, starts?, ends?, axes?, steps?: ONNX's Slice. Negative positions count from the end, and all are clamped.
SD_DECLARE_OP(slice_axes);

struct SliceAxesArgs {
  enum Input : size_t { kX, kStarts, kEnds, kAxes, kSteps };

  SmallVector<int64_t> starts;
  SmallVector<int64_t> ends;
  /// None means 0, 1, 2 and so on.
  SmallVector<int64_t> axes;
  /// None means all 1.
  SmallVector<int64_t> steps;

  /// I: all starts, all ends, all axes, all steps. If the call has input 1, the inputs are read instead.
  static SliceAxesArgs from(const OpCall& call);
  OpArgs encode() const;
};

/// x. I: parts, axis = 0. B: uneven = false, which lets the last part be shorter, as in ONNX's num_outputs.
SD_DECLARE_OP(split);
/// x, sizes?. I: axis = 0, then the sizes. One size may be -1.
SD_DECLARE_OP(split_v);
/// x, shape. B: twoWay = false, which lets the shape broadcast to x as well, as in ONNX's Expand.
SD_DECLARE_OP(broadcast_to);

/// x, shape: x with axes of length 1 appended, so that its first axis meets a given axis of that shape when it
/// broadcasts. An array of one element becomes a scalar. I: the axis.
SD_DECLARE_OP(align_axis);
/// x: the same bits as another type of the same width. I: the number of that DataType.
SD_DECLARE_OP(bitcast);

/// x: its axes placed by their labels, as in an einsum that sums nothing. Axes that share a label give their diagonal,
/// and a label that x lacks gives an axis of length 1.
SD_DECLARE_OP(relabel);

struct RelabelArgs {
  /// Stands for all the axes of x that have no label.
  static constexpr int64_t kEllipsis = -1;

  SmallVector<int64_t> given;
  SmallVector<int64_t> wanted;

  /// I: the number of given labels, those, and the wanted ones.
  static RelabelArgs from(const OpArgs& args);
  OpArgs encode() const;
};

}  // namespace sd::ops
