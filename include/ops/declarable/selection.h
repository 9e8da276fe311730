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

/// boxes [n,4] as two corners, scores [n,classes], votes? [n,labels], all f32: a detector's result. Each class is
/// suppressed as by suppress_boxes. The result is [kept,6], best first: label, score, corners. Labels count from 1, and
/// are the classes, or else the first largest of each box's votes.
SD_DECLARE_OP(best_detections);

struct DetectionArgs {
  /// Only so many of each class's best boxes take part.
  int64_t candidates = kMaxElements;
  int64_t limit = kMaxElements;
  double overlap = 0.5;
  double threshold = 0;

  /// I: candidates, limit. T: overlap, threshold.
  static DetectionArgs from(const OpArgs& args) {
    return {args.i(0, kMaxElements), args.i(1, kMaxElements), args.t(0, 0.5), args.t(1, 0)};
  }
  OpArgs encode() const { return {.iArgs = {candidates, limit}, .tArgs = {overlap, threshold}}; }
};

}  // namespace sd::ops
