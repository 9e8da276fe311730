// The kernels of CrossGemm. Each takes one block of the depth, of at most kMaxPanelDepth, which must be
// contiguous within each vector.
#pragma once

#include "blas/gemm_kernel.h"

namespace sd::blas {

/// A row of A. If it is far from the size of the weights, it is a copy, scaled by a power of two.
struct CrossRow {
  const float* values;
  /// The row of C that it belongs to.
  int32_t index;
  /// The sum of the x y terms, which the crossed products add and the result must lose.
  float excess = 0;
  /// Undoes the scaling.
  float factor = 1;
};

/// A panel of weights, each column scaled by a power of two.
struct CrossPanel {
  Panel<float> weights;
  /// Per column, and readable up to whole vectors: minus the sum of the u v terms, and what undoes the scaling.
  const float* starts;
  const float* factors;
};

struct CrossKernel {
  static constexpr int64_t kTileVectors = 3;

  /// Scales a packed panel in place and fills its tables. Returns the most weights that any one column has far below
  /// its typical size, or `depth` if a weight is not finite.
  int64_t (*preparePanel)(float* weights, int64_t stride, int64_t depth, float* starts, float* factors);
  /// Completes a row, with `spare`, a whole number of vectors, for any copy. Returns how many of its values are not far
  /// below its typical size; 0 if it cannot be scaled.
  int64_t (*prepareRow)(CrossRow& row, const Product<float>& product, float* spare);
  /// Writes the rows' part of C. Of `product`, it reads neither A nor its rows. Unless `crossed`, the sums
  /// are plain ones.
  void (*multiply)(std::span<const CrossRow> rows, bool crossed, const Product<float>& product, const CrossPanel& panel,
                   Prefetch prefetch);
};

/// Null for instruction sets with too few registers.
const CrossKernel* crossKernel(Isa isa);

}  // namespace sd::blas
