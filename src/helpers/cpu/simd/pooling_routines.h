#pragma once

#include "helpers/cpu/simd/reduction_routines.h"

namespace sd::cpu {

/// The cells of one window along one axis.
struct PoolSpan {
  int64_t offset;
  int64_t count;
  /// This axis's factor in the result.
  float scale;
};

/// A pool as images of rows. All distances count floats.
struct PoolPlan {
  struct Axis {
    /// One for each output position.
    const PoolSpan* spans;
    int64_t positions;
    int64_t tapStep;
    int64_t outputStep;
  };
  /// Images are numbered along two axes, the batch and (unless they are innermost) the channels.
  struct ImageSteps {
    int64_t batch;
    int64_t channel;
  };

  Axis depth;
  Axis height;
  Axis width;
  int64_t imagesPerBatch;
  ImageSteps inputSteps;
  ImageSteps outputSteps;
  /// The contiguous floats of one pixel.
  int64_t pixel;

  /// A separable pool first folds input rows into a padded buffer row, and then folds along that.
  struct Separable {
    int64_t inputLength;
    int64_t kernel;
    /// Above 1 only for pixels of one float.
    int64_t stride;
    /// Where, in a buffer row, the input and the first window start.
    int64_t inputStart;
    int64_t windowStart;
    /// It must reach past the windows of the last whole vector of outputs.
    int64_t bufferLength;
    int64_t bufferRows;
    /// For averages: a factor for each float of an output row.
    const float* scales;
    int64_t inputRows;
    /// Of padding.
    int64_t rowsAbove;
  } separable;
};

/// Computes output rows [begin, end), counted through all images. The fold is Max, Sum (an average) or SquareSum (a
/// 2-norm).
using PoolRoutine = void(const PoolPlan& plan, const float* from, float* to, int64_t begin, int64_t end, float* buffer);
PoolRoutine* poolRoutine(Isa isa, Fold fold, bool separable);
/// A faster routine for a separable plan with no depth and a square window that is not dilated, or null.
PoolRoutine* poolStripsRoutine(Isa isa, Fold fold, const PoolPlan& plan);

/// A max pool of u8 or i8 with the channels innermost. The plan's distances count bytes.
using BytePoolRoutine = void(const PoolPlan& plan, const std::byte* from, std::byte* to, int64_t begin, int64_t end);
BytePoolRoutine* bytePoolRoutine(Isa isa, bool isSigned);

}  // namespace sd::cpu
