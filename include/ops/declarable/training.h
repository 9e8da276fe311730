#pragma once

#include "ops/declarable/normalization.h"

// Ops that matter only while a network is trained.
namespace sd::ops {

/// x: x itself, but no gradient passes back through it.
SD_DECLARE_OP(stop_gradient);

/// x, rate?: x itself. A Trainer runs dropout_training in its place. T: rate = 0.5.
SD_DECLARE_OP(dropout_layer);
/// x, rate?, key?: zeroes each element with the chance `rate`, and divides the others by 1 - rate. The choice follows
/// from the element's place in c order and from the key, an INT64 scalar, which is the second result. Without one, it
/// is drawn as for the random ops. T: rate = 0.5. I: seed?.
SD_DECLARE_OP(dropout_training);

struct DropoutArgs {
  enum Input : size_t { kX, kRate, kKey };

  double rate = 0.5;
  std::optional<int64_t> seed;

  static DropoutArgs from(const OpArgs& args);
  OpArgs encode() const;
  uint64_t drawKey() const;
  /// Throws outside [0, 1]. Gives the factor for the elements that stay.
  static double scaleFor(double rate);
};

/// x, mean, variance, gamma?, beta?: batchnorm with the statistics of x itself. It also gives the running mean and
/// variance, moved towards those, and then x's own mean and variance.
SD_DECLARE_OP(batchnorm_training);

struct BatchTrainingArgs : BatchNormArgs {
  enum Output : size_t { kY, kRunningMean, kRunningVariance, kOwnMean, kOwnVariance, kOutputs };

  /// The share of the old running statistics that stays.
  double momentum = 0.9;
  /// The running variance takes the sum of squares over n - 1, as in PyTorch, rather than over n, as in ONNX.
  bool unbiased = true;
  /// If positive, the results are clamped from zero to this, which may be infinite.
  double ceiling = 0;

  /// As for batchnorm, and then T: momentum, ceiling. B: unbiased.
  static BatchTrainingArgs from(const OpArgs& args) {
    return {BatchNormArgs::from(args), args.t(1, 0.9), args.b(0, true), args.t(2, 0)};
  }
  OpArgs encode() const;  // NOLINT(bugprone-derived-method-shadowing-base-method): it extends that encoding
  /// Bit i: the statistics run over axis i.
  uint32_t axisMask(int rank) const;
  /// What turns the variance of `count` values into the one that is kept.
  double correction(int64_t count) const {
    return unbiased && count > 1 ? static_cast<double>(count) / static_cast<double>(count - 1) : 1;
  }
};

/// w, gradient, settings, first?, second?: w and each moment after one step. Adam needs both moments, and momentum the
/// first. The settings are an f64 vector of OptimizerSettings' fields. Its kernels may write each result over its
/// input. I: an OptimizerKind.
SD_DECLARE_OP(optimizer_step);

/// All follow PyTorch's formulas. AdamW shrinks the weights, where the others add the decay to the gradient.
enum class OptimizerKind { Sgd = 0, Nesterov = 1, Adam = 2, AdamW = 3 };

struct OptimizerSettings {
  enum Input : size_t { kWeights, kGradient, kSettings, kFirst, kSecond };

  double learningRate;
  /// SGD's momentum, or Adam's beta 1.
  double momentum;
  double beta2;
  double epsilon;
  double weightDecay;
  /// The gradient is multiplied by this first.
  double gradientScale;
  /// Counts from 1.
  double step;
};

/// One step in a form that all kinds share, for a gradient g, weights w and moments m and v:
///   g = gradientScale g + coupledDecay w;  m = momentum m + firstShare g;  v = beta2 v + (1 - beta2) g g;
///   w = kept w - rate (fromGradient g + fromFirst m) / (sqrt(v) rootScale + epsilon), with no divisor if there is no
///   v.
struct OptimizerFormula {
  double gradientScale, coupledDecay, momentum, firstShare, beta2, kept, rate, fromGradient, fromFirst, rootScale,
      epsilon;

  static OptimizerFormula of(OptimizerKind kind, const OptimizerSettings& settings);
};

}  // namespace sd::ops
