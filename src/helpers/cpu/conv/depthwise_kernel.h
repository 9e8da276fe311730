#pragma once

#include <span>

#include "blas/gemm_kernel.h"
#include "ops/declarable/window.h"

namespace sd::cpu {

/// One output row of a depthwise convolution, for a run of contiguous channels.
struct DepthwiseRow {
  /// An input row under the window, and the weights of its first tap. Rows of padding are left out.
  struct Source {
    const float* pixels;
    const float* weights;
  };

  std::span<const Source> sources;
  int64_t inputStride;
  int64_t weightStride;
  const ops::WindowAxis* width;
  int64_t channels;
  float* output;
  int64_t outputStride;
  /// Only the bias, an unscaled addend and the activation.
  blas::Epilogue<float> epilogue;
};

using DepthwiseKernel = void(const DepthwiseRow& row);
DepthwiseKernel* depthwiseKernel(Isa isa);

}  // namespace sd::cpu
