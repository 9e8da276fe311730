#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x: the same scalars in another element pack. An array [L, rest...] of 1 to 4 axes is [L / p, rest..., p] in pack p,
/// with scalar i of the first axis in element i / p and lane i % p. Pack 1 has no lane axis.
SD_DECLARE_OP(packing);

struct PackingArgs {
  /// 1, 4, 8 or 16.
  int64_t outputPack = 1;
  /// If outputPack does not divide L: true fills the spare lanes with zeros, and false leaves the input as it is, in
  /// its old pack and type.
  bool usePadding = false;
  int64_t inputPack = 1;
  /// Floats cast to floats, and integers to integers.
  std::optional<DataType> castTo;

  /// I: outputPack, usePadding, inputPack. D: castTo.
  static PackingArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// A call, resolved against its input.
struct PackingProblem {
  int64_t inputPack = 1;
  int64_t outputPack = 1;
  /// L, and the number of positions along the other axes.
  int64_t length = 1;
  int64_t pixels = 1;
  TensorType result;

  /// Makes every check of the op's shape rule.
  static PackingProblem from(const OpCall& call);
};

}  // namespace sd::ops
