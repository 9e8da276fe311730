#pragma once

#include "blas/gemm_kernel.h"

// Products of f32 rows and weights that are quantized in groups along the depth.
namespace sd::blas::blocks {

/// One strip of the weights, as wide as the f32 GEMM's register tile and padded to that. Each array holds rows of that
/// width, and the next strip's follow.
struct Strip {
  /// A word holds one column's next 32 / bits unsigned levels, the first in its low bits.
  const uint32_t* levels;
  /// A row for each group.
  const float* scales;
  /// Rows like the scales. If both are null, `zero` holds for all.
  const uint8_t* byteZeros;
  const float* floatZeros;
  float zero;
  /// A multiple of 8.
  int64_t groupDepth;
  int64_t columns;
};

inline constexpr int64_t kMostStreamRows = 4;
inline constexpr int64_t kWidestStrip = 64;

/// Multiplies a few rows by the levels as they are read.
struct Stream {
  /// Writes a row of x in the form that multiply() reads.
  void (*stage)(const float* x, int64_t depth, int64_t groups, int64_t groupDepth, float* staged);
  /// For 1 row, 2 rows and so on up to Kernel::streamRows. The totals are rows of the strip's width.
  void (*multiply[kMostStreamRows])(const float* staged, int64_t stride, int64_t groups, const Strip& strip,
                                    float* totals);
  /// A staged group is its values, this many to a float, and some floats more.
  int64_t valuesPerFloat;
  int64_t extraFloats;
};

/// One instruction set's kernels for levels of one size.
struct Kernel {
  int64_t width;
  int64_t streamRows;
  Stream floatStream;
  /// Stores a stream's totals through the product's epilogue.
  void (*finish)(Product<float> product, const float* totals, int64_t columns);
  /// Writes some groups' weights as a panel of the f32 GEMM.
  void (*unpack)(const Strip& strip, int64_t firstGroup, int64_t groups, float* panel);
};

/// `bits` is 4 or 8.
const Kernel& kernel(Isa isa, int64_t bits);
/// Rounds each group of x to i8, and sums it in integers.
const Stream& byteStream(Isa isa, int64_t bits);

}  // namespace sd::blas::blocks
