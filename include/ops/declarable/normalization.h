#pragma once

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x: exp(x) over its sum along an axis, or the logarithm of that.
SD_DECLARE_OP(softmax);
SD_DECLARE_OP(log_softmax);

struct SoftmaxArgs {
  int64_t axis = -1;
  /// The sum runs over all axes from `axis` to the last, as in ONNX before opset 13.
  bool throughLastAxis = false;

  /// I: axis. B: throughLastAxis.
  static SoftmaxArgs from(const OpArgs& args) { return {args.i(0, -1), args.b(0, false)}; }
  OpArgs encode() const { return {.iArgs = {axis}, .bArgs = {throughLastAxis}}; }

  /// Bit i: the sum runs over axis i.
  uint32_t axisMask(int rank) const;
};

/// x, gain?, bias?: (x - mean) / sqrt(variance + epsilon) * gain + bias, with statistics over some axes.
SD_DECLARE_OP(layer_norm);
/// The same without the mean: x / sqrt(the mean of its squares + epsilon) * gain + bias.
SD_DECLARE_OP(rms_norm);

struct LayerNormArgs {
  enum Input : size_t { kX, kGain, kBias };

  /// May be negative. None means the last.
  SmallVector<int64_t> axes;
  /// With 0, a constant row normalises to zeros, as in libnd4j.
  double epsilon = 0;
  /// The statistics run over all axes from the first of `axes` to the last, as in ONNX.
  bool throughLastAxis = false;
  /// The gain and the bias are vectors along axis 1. Otherwise they broadcast to x by NumPy's rule.
  bool channelsFirst = false;

  /// I: axes. T: epsilon. B: channelsFirst (true if left out, as in libnd4j), throughLastAxis.
  static LayerNormArgs from(const OpArgs& args) {
    return {args.iArgs, args.t(0, 0), args.b(1, false), args.b(0, true)};
  }
  OpArgs encode() const { return {.iArgs = axes, .tArgs = {epsilon}, .bArgs = {channelsFirst, throughLastAxis}}; }

  /// Bit i: the statistics run over axis i.
  uint32_t axisMask(int rank) const;
  /// The gain or the bias as a view of x's shape.
  TensorDesc spread(const TensorDesc& parameter, const Shape& shape) const;
};

/// x, mean, variance, gamma?, beta?: (x - mean) / sqrt(variance + epsilon) * gamma + beta. The parameters may have
/// another float type than x. Without a gamma, the beta is input 3.
SD_DECLARE_OP(batchnorm);

struct BatchNormArgs {
  enum Input : size_t { kX, kMean, kVariance };

  bool hasGamma = true;
  bool hasBeta = true;
  /// The axes that the parameters span; may be negative. None means the last.
  SmallVector<int64_t> axes;
  double epsilon = 1e-5;

  /// I: hasGamma, hasBeta, axes. T: epsilon.
  static BatchNormArgs from(const OpArgs& args);
  OpArgs encode() const;

  size_t gammaInput() const { return 3; }
  size_t betaInput() const { return hasGamma ? 4 : 3; }
  /// x's shape with 1 on the axes that the parameters don't span.
  Shape parameterShape(const Shape& x) const;
};

}  // namespace sd::ops
