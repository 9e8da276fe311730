#pragma once

#include <cstdint>

#include "array/data_type.h"
#include "execution/cpu_features.h"

// Products of 8-bit matrices with offsets. The kernels multiply u8 by s8, four depth values to a 32-bit word, and flip
// the top bit of an operand of the other kind. That and the offsets are made up for at the end, modulo 2^32:
//   sum (a + p)(b + q) = sum a b + q sum a + p (sum b + k q).
namespace sd::blas::int8 {

inline constexpr int64_t kWordDepth = 4;
/// The most rows that multiplyByDots() and multiplyBySweeps() take.
inline constexpr int64_t kFewRows = 4;

/// Rows of A or columns of B, which are both called lines. An element stands for byte - zero point + offset.
struct Operand {
  const uint8_t* data = nullptr;
  int64_t lineStride = 0;
  int64_t depthStride = 1;
  /// Of the zero points too.
  bool isSigned = false;
  int32_t offset = 0;
  /// Null for none. The step is 0 or 1.
  const uint8_t* zeroPoints = nullptr;
  int64_t zeroPointStep = 0;

  void skipLines(int64_t count) {
    data += count * lineStride;
    zeroPoints += count * zeroPointStep;
  }
};

/// Where the sums go, and in which form: INT32 as they are, FLOAT32 scaled, or UINT8 requantized.
struct Result {
  std::byte* data = nullptr;
  /// In elements. Columns that are not adjacent are slow.
  int64_t rowStride = 0;
  int64_t columnStride = 1;
  DataType type = DataType::INT32;
  float scale = 1;
  int32_t sumOffset = 0;
  /// Not INT32_MIN, so that the product fits 64 bits.
  int32_t multiplier = 1;
  int shift = 0;
};

/// A[rows, depth] B[depth, columns]. A's depth is contiguous, and so is one of B's axes.
struct Product {
  Operand a;
  Operand b;
  Result c;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

/// One instruction set's routines. `scratch` has scratchWords() words, on a cache line boundary.
struct Kernel {
  /// Words in a vector.
  int64_t lanes;
  int64_t tileRows;
  int64_t panelColumns;

  /// Writes B as panels. Each has a row of words for every four depths, and then the sums of its columns.
  void (*pack)(const Operand& b, int64_t columns, int64_t depth, int32_t* packed);
  /// Reads only B's offsets from `product`.
  void (*multiplyPacked)(const Product& product, const int32_t* packed, int32_t* scratch);
  /// For a few rows, reading B where it lies: with a contiguous depth, and with contiguous rows.
  void (*multiplyByDots)(const Product& product, int32_t* scratch);
  void (*multiplyBySweeps)(const Product& product, int32_t* scratch);
};

/// How many columns multiplyBySweeps() keeps sums for at a time. They take 20 KiB at most, and so stay in L1.
inline constexpr int64_t kSweepColumns = 1024;
/// Room for a tile's rows of A, widened and padded, and for the sums of a sweep.
constexpr int64_t scratchWords(int64_t depth) { return 4 * ((depth + 127) & -64) + (kFewRows + 1) * kSweepColumns; }

const Kernel& kernelFor(Isa isa);

}  // namespace sd::blas::int8
