#pragma once

#include "ops/trees/forest.h"

namespace sd::ops {

/// x, and the tables of packForest(): the sums of tree_ensemble. I: targets, features. Only a pass emits it, so it
/// is not in the registry and has no reference kernel.
SD_DECLARE_OP(packed_forest);

/// Every test has become `x <= split` on x or on -x, which NaN fails. A leaf is a node whose children are itself.
struct PackedNode {
  enum Input : size_t { kX, kNodes, kRoots, kVoteStarts, kTargets, kWeights };
  static constexpr uint32_t kNegated = 1U << 31;

  double split;
  /// With kNegated for -x.
  uint32_t feature;
  /// If false, and if true.
  uint32_t children[2];
  int32_t leaf = 0;
};

/// The inputs after x: tables of integers, and f64 weights. Empty for a forest with a cycle, or with tests for
/// equality.
std::vector<NDArray> packForest(const Forest& forest);

}  // namespace sd::ops
