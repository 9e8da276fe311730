#pragma once

#include "execution/cpu_features.h"
#include "ops/declarable/pooling.h"

namespace sd::cpu {

/// A pool in f64 over dense images of [depth, height, width, pixel].
struct WidePool {
  ops::PoolProblem problem;
  int64_t pixel;

  /// Computes output rows [begin, end), counted through all images.
  using Routine = void(const WidePool& pool, const double* from, double* to, int64_t begin, int64_t end,
                       double* buffer);
  Routine* routine(Isa isa) const;

  /// A buffer holds one input row with its padding, and one row of windows at a stride of 1.
  int64_t padding() const { return std::max<int64_t>(problem.window[2].padBefore, 0) * pixel; }
  int64_t windows() const { return ((problem.window[2].output - 1) * problem.window[2].stride + 1) * pixel; }
  int64_t paddedLength() const {
    return padding() + std::max(problem.window[2].input * pixel,
                                windows() + (problem.window[2].extent() - 1 - problem.window[2].padBefore) * pixel);
  }
  int64_t bufferLength() const { return paddedLength() + windows(); }
};

}  // namespace sd::cpu
