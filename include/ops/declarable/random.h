#pragma once

#include "ops/declarable/declarable_op.h"

// Random floats. Each element is a function of a key and of its own position, so threads change nothing. With a seed,
// every run has the same key; without one, each run draws another. The inputs are the shape and, optionally, an array
// whose type the result takes, and the key itself as an INT64 scalar. I: seed?. D: type = FLOAT32.
namespace sd::ops {

/// T: low = 0, high = 1.
SD_DECLARE_OP(randomuniform);
/// T: mean = 0, deviation = 1.
SD_DECLARE_OP(random_normal);
/// The same, within two deviations of the mean.
SD_DECLARE_OP(random_truncated_normal);
/// 1 or 0. T: the chance of 1 = 0.5.
SD_DECLARE_OP(random_bernoulli);

/// Any of them: offset + scale times a standard variable.
struct RandomArgs {
  enum class Kind { Uniform, Normal, TruncatedNormal, Bernoulli };
  /// The share of a normal variable's values that lie within two deviations.
  static constexpr double kTruncatedShare = 0.9544997361036416;

  Kind kind = Kind::Uniform;
  double offset = 0;
  double scale = 1;
  double chance = 0;
  std::optional<int64_t> seed;

  static RandomArgs from(const OpCall& call);
  /// Call once per run.
  uint64_t key() const;
};

/// Element i draws from the SplitMix64 hash of key + i kRandomStep, which these constants define.
inline constexpr uint64_t kRandomStep = 0x9e3779b97f4a7c15;
inline constexpr uint64_t kRandomFactors[] = {0xbf58476d1ce4e5b9, 0x94d049bb133111eb};
uint64_t randomBits(uint64_t counter);

/// Through this input, a Trainer makes each step's draws follow from its seed.
inline constexpr size_t kRandomKeyInput = 2;
inline bool takesKey(const OpDef& op) { return op.isRandom && op.maxInputs == kRandomKeyInput + 1; }

}  // namespace sd::ops
