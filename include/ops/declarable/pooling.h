#pragma once

#include "ops/declarable/declarable_op.h"
#include "ops/declarable/window.h"

namespace sd::ops {

/// x: the maximum, the mean or the p-norm of each window, channel by channel. Padding never wins a maximum, and NaN
/// passes on. The arguments are libnd4j's, followed by optional extensions; PoolArgs reads and writes them.
SD_DECLARE_OP(maxpool1d);
SD_DECLARE_OP(maxpool2d);
SD_DECLARE_OP(maxpool3dnew);
SD_DECLARE_OP(avgpool1d);
SD_DECLARE_OP(avgpool2d);
SD_DECLARE_OP(avgpool3dnew);
SD_DECLARE_OP(pnormpool1d);
SD_DECLARE_OP(pnormpool2d);
SD_DECLARE_OP(pnormpool3d);

enum class PoolKind { Max, Average, Norm };

/// What an average divides by. The first two are libnd4j's; the last is ONNX's count_include_pad, which differs from
/// WholeKernel only where ceilMode lets a window pass the padding.
enum class PoolDivisor { InputCells = 0, WholeKernel = 1, PaddedCells = 2 };

struct PoolArgs {
  Window window;
  PaddingMode padding = PaddingMode::Explicit;
  bool channelsLast = false;
  /// Rounds output lengths up, though no window starts past the input.
  bool ceilMode = false;
  PoolDivisor divisor = PoolDivisor::InputCells;
  /// The p of a p-norm.
  int64_t exponent = 2;

  /// I: kernel, stride, padding and dilation (each once per axis), mode, divisor or exponent, channelsLast; then the
  /// padding after each axis, and ceilMode.
  static PoolArgs from(const OpDef& op, const OpArgs& args);
  OpArgs encode(const OpDef& op) const;
};

/// Any of the ops above, resolved against its input's shape: the window has explicit pads and known lengths.
struct PoolProblem : PoolArgs {
  PoolKind kind = PoolKind::Max;
  int64_t batch = 1;
  int64_t channels = 1;

  /// Makes every check of the op's shape rule.
  static PoolProblem from(const OpCall& call);

  /// This axis's factor in the divisor of an average.
  int64_t divisorAlong(const WindowAxis& axis, int64_t position) const;
};

/// x [b,C,H,W] gives [b,C,kH,kW,oH,oW]. I: kH, kW, sH, sW, pH, pW, dH, dW, mode. T: the padding's value = 0.
/// As in libnd4j, mode 1 (same) sets only the output's size, and the padding is used as given.
SD_DECLARE_OP(im2col);
/// Sums [b,C,kH,kW,oH,oW] into [b,C,H,W]. I: sH, sW, pH, pW, H, W, dH, dW.
SD_DECLARE_OP(col2im);

/// The resolved window of an im2col or col2im call. Its `input` lengths are the image's.
Window columnWindow(const OpCall& call);

/// x, channels first: the INT64 position in all of x of each window's first maximum. The integer arguments are those of
/// the max pool for x's rank. B: columnMajor = false, which counts the spatial axes in f order.
SD_DECLARE_OP(maxpool_positions);
/// x [b, C cells, blocks], image shape, block shape: ONNX's Col2Im, for up to three spatial axes. I, if any: all
/// strides, all dilations, all paddings before, all paddings after.
SD_DECLARE_OP(fold_blocks);

}  // namespace sd::ops
