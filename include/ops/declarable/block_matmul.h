#pragma once

#include "execution/activation.h"
#include "ops/declarable/declarable_op.h"

namespace sd::ops {

/// x [..., k], w, scales, zeros?, bias [n]?, addend [..., n]?: activation(x W + bias + addend) in f32, where
/// W = (w - zero) scale, and each block of a column's k levels has its own scale and zero point.
///
/// w is [n, k] in 8-, 4- or 2-bit integers. In u8, each byte may hold several levels, the first in its low bits, and
/// rows may end in padding. The scales are f32, and [n, blocks], [n] or one value. The zero points are such an array
/// too, or are stored as w is.
SD_DECLARE_OP(block_matmul);

struct BlockMatmulArgs {
  enum Input : size_t { kX, kWeights, kScales, kZeros, kBias, kAddend, kInputCount };

  /// k.
  int64_t depth = 0;
  /// 0 means a whole column.
  int64_t blockSize = 0;
  /// 2 or 4 if each byte holds several levels.
  int64_t bits = 8;
  /// The zero point of a call that has no input for it.
  int64_t zero = 0;
  /// Whether n is the second axis of w, the scales and the zero points.
  bool depthFirst = false;
  /// Whether each group of x is rounded to i8 first, with its largest magnitude as 127.
  bool roundsX = false;
  Activation activation;

  /// I: depth, blockSize, bits, zero, depthFirst, roundsX, activation kind. T: the activation's alpha and beta.
  static BlockMatmulArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// A block_matmul resolved against its inputs' shapes.
struct BlockMatmulProblem : BlockMatmulArgs {
  /// Where an input keeps the value at some position of a column.
  struct Table {
    DataType type = DataType::FLOAT32;
    int64_t columnStride = 0;
    int64_t stride = 0;
    /// Of each value, for integers.
    int64_t bits = 8;

    bool isSigned() const { return type == DataType::INT8 || type == DataType::INT4 || type == DataType::INT2; }
    /// `data` may be misaligned.
    float at(const std::byte* data, int64_t column, int64_t position) const;
  };

  int64_t rows = 0;
  int64_t columns = 0;
  Table weights;
  Table scales;
  Table zeros;
  Shape resultShape;

  /// Makes every check of the op's shape rule. In the result, blockSize is positive.
  static BlockMatmulProblem from(const OpCall& call);
  /// The length of the runs that are summed on their own. None crosses a block's end.
  int64_t groupDepth() const;
  static bool holdsLevels(DataType type) {
    return type == DataType::INT8 || type == DataType::UINT8 || (type >= DataType::INT4 && type <= DataType::UINT2);
  }
};

/// The CPU's kernel takes whole columns, and blocks that are a multiple of this.
inline constexpr int64_t kBlockSizeUnit = 8;
/// Longer sums of unsigned levels would lose digits when the zero point is taken off.
inline constexpr int64_t kLongestGroup = 128;

}  // namespace sd::ops
