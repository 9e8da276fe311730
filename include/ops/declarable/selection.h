#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x, k?: the k largest values along an axis in falling order, and their INT64 positions. Of equal values the first
/// comes first, and NaN is the largest.
SD_DECLARE_OP(top_k);

struct TopKArgs {
  int64_t k = 1;
  int64_t axis = -1;
  /// The smallest instead, in rising order.
  bool smallest = false;

  /// I: k, axis. B: libnd4j's `sorted`, which is ignored, and smallest. Input 1 overrides k, and the axis is resolved.
  static TopKArgs from(const OpCall& call);
  OpArgs encode() const { return {.iArgs = {k, axis}, .bArgs = {true, smallest}}; }
};

/// boxes [b,n,4], scores [b,classes,n], limit?, overlap?, threshold?: ONNX's NonMaxSuppression. For each image and
/// class it keeps up to `limit` boxes, best first, that score above the threshold and whose intersection over union
/// with each kept one is at most `overlap`. The result is INT64 [kept,3]: image, class, box. B: boxes are a centre and
/// a size, rather than two corners = false.
SD_DECLARE_OP(suppress_boxes);

}  // namespace sd::ops
