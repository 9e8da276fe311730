#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "blas/activate.h"

namespace sd::blas {

/// C = activation(alpha A B + bias + beta addend), applied as each tile leaves its registers.
template <typename T>
struct Epilogue {
  T alpha = 1;
  /// One value per column.
  const T* bias = nullptr;
  /// May be C itself. Its column stride is 0 or 1.
  const T* addend = nullptr;
  int64_t addendRowStride = 0;
  int64_t addendColumnStride = 1;
  T beta = 1;
  /// For f32 only.
  Activation activation;
};

/// Memory to bring into cache, spread evenly over a product's arithmetic.
struct Prefetch {
  const void* start = nullptr;
  int64_t bytes = 0;
};

/// A product whose left operand is read in place. A(row, d) is a[rowOffsets[row] + depthOffsets[d]], so a matrix in
/// either order and the patches of a convolution all look alike.
template <typename T>
struct Product {
  const T* a = nullptr;
  /// If null, row r starts at r * aRowStride.
  const int64_t* rowOffsets = nullptr;
  int64_t aRowStride = 0;
  /// If null, the depth is contiguous.
  const int64_t* depthOffsets = nullptr;
  int64_t rows = 0;
  int64_t depth = 0;
  T* c = nullptr;
  int64_t cStride = 0;
  Epilogue<T> epilogue;

  const T* rowStart(int64_t row) const { return a + (rowOffsets != nullptr ? rowOffsets[row] : row * aRowStride); }

  /// Narrows the product to `count` rows from `first` on.
  void selectRows(int64_t first, int64_t count) {
    if (rowOffsets != nullptr) {
      rowOffsets += first;
    } else {
      a += first * aRowStride;
    }
    rows = count;
    c += first * cStride;
    if (epilogue.addend != nullptr) epilogue.addend += first * epilogue.addendRowStride;
  }

  void skipColumns(int64_t count) {
    c += count;
    if (epilogue.bias != nullptr) epilogue.bias += count;
    if (epilogue.addend != nullptr) epilogue.addend += count * epilogue.addendColumnStride;
  }

  /// Narrows the product to part of its depth. The parts must then run in order, since they sum up in C.
  void selectDepth(int64_t first, int64_t count) {
    if (first + count < depth) epilogue.activation = {};
    if (first > 0) epilogue = {epilogue.alpha, nullptr, c, cStride, 1, 1, epilogue.activation};
    if (depthOffsets != nullptr) {
      depthOffsets += first;
    } else {
      a += first;
    }
    depth = count;
  }
};

/// A strip of the right operand, one register tile wide. Each row must be readable up to a whole number of vectors.
template <typename T>
struct Panel {
  const T* data;
  int64_t stride;
  int64_t columns;
};

/// A matrix to be packed. It may be misaligned.
template <typename T>
struct StridedMatrix {
  const T* data;
  int64_t rowStride;
  int64_t columnStride;

  StridedMatrix from(int64_t row, int64_t column) const {
    return {data + row * rowStride + column * columnStride, rowStride, columnStride};
  }
};

/// The longest depth that one call of GemmKernel::multiply takes.
inline constexpr int64_t kMaxPanelDepth = 1024;

inline constexpr auto kContiguousDepth = [] {
  std::array<int64_t, kMaxPanelDepth> offsets{};
  for (int64_t i = 0; i < kMaxPanelDepth; ++i) offsets[i] = i;
  return offsets;
}();

template <typename T>
const int64_t* depthOffsetsOf(const Product<T>& product) {
  return product.depthOffsets != nullptr ? product.depthOffsets : kContiguousDepth.data();
}

/// One instruction set's microkernels for one element type.
template <typename T>
struct GemmKernel {
  int64_t lanes;
  /// The register tile: this many vectors wide and rows high. Narrower panels take up to 8 rows.
  int64_t tileVectors;
  int64_t tileRows;

  /// Multiplies all rows of a product by one panel.
  void (*multiply)(const Product<T>& product, const Panel<T>& panel, Prefetch prefetch);
  /// Copies rows x columns elements to rows that are `stride` apart, and fills their last vector with zeros.
  void (*pack)(const StridedMatrix<T>& from, int64_t rows, int64_t columns, T* to, int64_t stride);
  /// For results too narrow to fill a vector. Column j of the right operand runs contiguously from b + j * bStride, and
  /// the left one must be contiguous within each vector's worth of its depth, which may be of any length.
  void (*multiplyByDots)(const Product<T>& product, const T* b, int64_t bStride, int64_t columns);
  /// For up to kSweepRows rows: B's rows are read once, from end to end, and the sums stay in C. No offset tables.
  void (*multiplyBySweeps)(const Product<T>& product, int64_t aDepthStride, const T* b, int64_t bStride,
                           int64_t columns);

  static constexpr int64_t kSweepRows = 2;
};

/// Whether dot products beat a panel that would be mostly padding.
template <typename T>
bool dotsPay(const GemmKernel<T>& kernel, int64_t columns, int64_t depth) {
  // They load more per multiply-add, and end in a horizontal sum that costs about as much as 16 steps.
  return 3 * columns * (depth + 16 * kernel.lanes) < 2 * depth * kernel.lanes;
}

/// There are kernels for float, double, uint32_t and uint64_t. Signed integers wrap to the same bits.
template <typename T>
const GemmKernel<T>& gemmKernel(Isa isa);

}  // namespace sd::blas
