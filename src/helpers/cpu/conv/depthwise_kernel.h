#pragma once

#include <span>

#include "blas/gemm_kernel.h"
#include "ops/declarable/window.h"

namespace sd::cpu {

/// Some output rows of a depthwise convolution, for a run of contiguous channels.
struct DepthwiseBand {
  /// An input row under the window, and the weights of its first tap.
  struct Source {
    const float* pixels;
    const float* weights;
  };
  struct Row {
    /// Rows of padding are left out.
    std::span<const Source> sources;
    float* output;
  };

  /// They follow each other in the output, so one addend pointer serves all.
  std::span<const Row> rows;
  int64_t inputStride;
  /// Those of the first tap, for prefetching.
  const float* weights;
  int64_t taps;
  int64_t weightStride;
  const ops::WindowAxis* width;
  int64_t channels;
  int64_t outputStride;
  /// Only the bias, an unscaled addend and the activation.
  blas::Epilogue<float> epilogue;
  /// Channels that are mixed with each other.
  int64_t groupSize;
};

using DepthwiseKernel = void(const DepthwiseBand& band);
DepthwiseKernel* depthwiseKernel(Isa isa);
/// For hasSmallGroups(), with packSmallGroupWeights().
DepthwiseKernel* groupedKernel(Isa isa);

}  // namespace sd::cpu
