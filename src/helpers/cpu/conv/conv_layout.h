#pragma once

#include <string>

#include "blas/gemm_kernel.h"
#include "helpers/cpu/kernel_table.h"
#include "ops/declarable/convolution.h"

namespace sd::cpu {

/// An image whose channels are contiguous and whose pixels follow each other at one stride.
struct PixelRows {
  int64_t batch = 0;
  int64_t pixel = 0;
};

/// A convolution with its arrays in the layouts that all of our algorithms share.
struct ConvLayout {
  /// Asks the engine for a channels-last output and residual and a dense bias, where they are not so already.
  ConvLayout(BindContext& context, const ops::ConvProblem& problem);

  /// Asks for contiguous channels in the input too.
  void requireContiguousChannels(BindContext& context);

  /// Names a packing of these weights.
  std::string recipe(std::string_view algorithm) const;
  /// Everything after the sum, for the output from `pixel` and `channel` of `image` on.
  blas::Epilogue<float> epilogue(const RunContext& run, int64_t image, int64_t pixel, int64_t channel) const;
  float* outputAt(const RunContext& run, int64_t image, int64_t pixel, int64_t channel) const {
    return run.output<float>() + image * output.batch + pixel * output.pixel + channel;
  }
  /// Where a tap lies among the weights of one pair of channels.
  int64_t tapOffset(int64_t tap) const;

  ops::ConvProblem problem;
  Isa isa;
  ops::ImageStrides input;
  PixelRows output;
  PixelRows residual;
  bool hasBias;
  bool hasResidual;
};

inline bool isDepthwise(const ops::ConvProblem& problem) { return problem.inChannels == 1 && problem.outChannels == 1; }

/// Whether several groups fit in a vector, so that they can run like depthwise channels.
bool hasSmallGroups(const ops::ConvProblem& problem, Isa isa);

/// Picks one of the algorithms below. The context gives the arrays, and `problem` everything else.
Kernel bindFloatConv(BindContext& context, const ops::ConvProblem& problem);

// The algorithms.
Kernel bindIndirectConv(BindContext& context, ConvLayout layout);
Kernel bindDepthwiseConv(BindContext& context, ConvLayout layout);
Kernel bindTransposedConv(BindContext& context, ConvLayout layout);
Kernel bindWinogradConv(BindContext& context, ConvLayout layout);
bool winogradApplies(const ops::ConvProblem& problem);
bool winogradPays(const ops::ConvProblem& problem, Isa isa);

}  // namespace sd::cpu
