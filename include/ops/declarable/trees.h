#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x [rows, features] and the tables of ONNX's TreeEnsemble, in the order of TreeArgs::Input: [rows, targets].
SD_DECLARE_OP(tree_ensemble);

struct TreeArgs {
  /// One value per node up to kMissingIsTrue, then one per leaf, per tree and per member. Each membership node takes
  /// the next members, up to a NaN. The last input is optional.
  enum Input : size_t {
    kX,
    kFeatures,
    kModes,
    kSplits,
    kTrueChildren,
    kTrueIsLeaf,
    kFalseChildren,
    kFalseIsLeaf,
    kMissingIsTrue,
    kLeafTargets,
    kLeafWeights,
    kRoots,
    kMembers,
  };
  enum class Aggregate { Average, Sum, Minimum, Maximum };

  int64_t targets = 1;
  Aggregate aggregate = Aggregate::Sum;

  /// I: targets, aggregate.
  static TreeArgs from(const OpArgs& args);
  OpArgs encode() const { return {.iArgs = {targets, static_cast<int64_t>(aggregate)}}; }
};

}  // namespace sd::ops
