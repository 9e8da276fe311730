#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x [rows, features] and the tables of ONNX's TreeEnsemble, in the order of TreeArgs::Input: [rows, targets].
SD_DECLARE_OP(tree_ensemble);

struct TreeArgs {
  /// One value per node up to kMissingIsTrue; then two tables of votes, the trees' roots (~i for leaf i) and the
  /// members. Each membership node takes the next members, up to a NaN. Each leaf has one vote, or with kVoteEnds those
  /// from the end of the leaf before to its own. The last two inputs are optional.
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
    kVoteEnds,
  };
  enum class Aggregate { Average, Sum, Minimum, Maximum };

  int64_t targets = 1;
  Aggregate aggregate = Aggregate::Sum;

  /// I: targets, aggregate.
  static TreeArgs from(const OpArgs& args);
  OpArgs encode() const { return {.iArgs = {targets, static_cast<int64_t>(aggregate)}}; }
};

}  // namespace sd::ops
