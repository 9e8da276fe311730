// The GEMM microkernels, for any element type and instruction set.
#if defined(SD_GEMM_KERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_GEMM_KERNEL_INL_H
#undef SD_GEMM_KERNEL_INL_H
#else
#define SD_GEMM_KERNEL_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstring>
#include <utility>

#include "blas/narrow_kernels-inl.h"
#include "blas/simd/transpose-inl.h"
#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {

/// kMaxRows bounds the number of kernels, and so the time that they take to compile.
template <typename T, int kTileVectors, int kMaxRows>
class Microkernels : NarrowKernels<T> {
 public:
  static const GemmKernel<T>& table() {
    static constexpr GemmKernel<T> kTable{kLanes, kTileVectors,         rowsFor(kTileVectors), multiply,
                                          pack,   Base::multiplyByDots, Base::multiplyBySweeps};
    return kTable;
  }

 private:
  using Base = NarrowKernels<T>;
  using Base::d;
  using Base::kLanes;
  using Base::loadFirst;
  using typename Base::V;
  // Channel counts are often odd multiples of 8.
  static constexpr bool kPairsRows = kLanes == 16 && std::is_same_v<T, float>;

  // What is left after a row of the panel and one broadcast.
  static constexpr int rowsFor(int vectors) { return HWY_MIN(kMaxRows, (simd::kRegisters - 1 - vectors) / vectors); }

  // Per step: enough lines to fetch a whole panel during two tiles of the one before.
  static constexpr int prefetchesFor(int vectors) {
    return vectors == 1 ? 0 : (vectors * static_cast<int>(sizeof(V)) + 127) / 128;
  }

  static HWY_INLINE V repeatLowerHalf(V value) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kPairsRows) return hn::ConcatLowerLower(d, value, value);
#endif
    return value;
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void finishTile(V (&sums)[kRows][kVectors], const Product<T>& product, int64_t row,
                                    int64_t columns) {
    const Epilogue<T>& epilogue = product.epilogue;
    // Only the last vector can be partial.
    const auto lanesOf = [=](int v) { return v + 1 < kVectors ? kLanes : columns - v * kLanes; };
    if (HWY_UNLIKELY(epilogue.alpha != 1)) {
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const V bias = epilogue.bias != nullptr ? loadFirst(epilogue.bias + v * kLanes, lanesOf(v)) : hn::Zero(d);
        SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = hn::MulAdd(sums[r][v], hn::Set(d, epilogue.alpha), bias);
      }
    }
    storeTile<T>(sums, product, columns, [=](int r) { return row + r; });
  }

  // Runs tiles of kRows over [row, end), and returns how far it has prefetched. With kPaired, the last vector
  // has at most half of its lanes in use, and each even row lends the other half to the row below.
  template <int kRows, int kVectors, bool kPaired>
  static uintptr_t multiplyTiles(const Product<T>& product, const Panel<T>& panel, int64_t row, int64_t end,
                                 uintptr_t prefetch, int64_t prefetchStep) {
    const int64_t* const offsets = depthOffsetsOf(product);
    const int64_t* const offsetsEnd = offsets + product.depth;
    const T* const bias = product.epilogue.alpha == 1 ? product.epilogue.bias : nullptr;
    const int64_t bStride = panel.stride;
    constexpr int kLast = kVectors - 1;
    for (; row < end; row += kRows) {
      const T* a[kRows];
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        a[r] = product.rowStart(row + r);
        // Opaque, or the compiler keeps one base and adds each row's offset anew in every step.
        asm("" : "+r"(a[r]));
      }
      V sums[kRows][kVectors];
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t lanes = v + 1 < kVectors ? kLanes : panel.columns - v * kLanes;
        const V start = bias != nullptr ? loadFirst(bias + v * kLanes, lanes) : hn::Zero(d);
        SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = kPaired && v == kLast ? repeatLowerHalf(start) : start;
      }
      const T* b = panel.data;
      const int64_t* offset = offsets;
#if HWY_TARGET == HWY_AVX2
// A step is only 6 cycles long here, so the loop's own instructions show.
#pragma GCC unroll 4
#endif
      do {
        V weights[kVectors];
        SD_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = hn::LoadU(d, b + v * kLanes);
        if constexpr (kPaired) weights[kLast] = repeatLowerHalf(weights[kLast]);
        b += bStride;
        SD_UNROLL for (int i = 0; i < prefetchesFor(kVectors); ++i, prefetch += prefetchStep) {
          __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);  // NOLINT(performance-no-int-to-ptr)
        }
        V above = hn::Zero(d);
        SD_UNROLL for (int r = 0; r < kRows; ++r) {
          const V x = hn::Set(d, a[r][*offset]);
          SD_UNROLL for (int v = 0; v < (kPaired ? kLast : kVectors); ++v) sums[r][v] =
              hn::MulAdd(x, weights[v], sums[r][v]);
          if (kPaired && (r % 2 == 1 || r + 1 == kRows)) {
            V& pair = sums[r & ~1][kLast];
            pair =
                hn::MulAdd(r % 2 == 1 ? hn::IfThenElse(hn::FirstN(d, kLanes / 2), above, x) : x, weights[kLast], pair);
          }
          above = x;
        }
      } while (++offset != offsetsEnd);
      if constexpr (kPaired) {
        SD_UNROLL for (int r = 1; r < kRows; r += 2) sums[r][kLast] =
            hn::SlideDownLanes(d, sums[r - 1][kLast], kLanes / 2);
      }
      finishTile(sums, product, row, panel.columns);
    }
    return prefetch;
  }

  template <bool kPaired, size_t... kIndex>
  static constexpr auto tileKernels(std::index_sequence<kIndex...> /*indices*/) {
    constexpr auto vectorsOf = [](size_t index) { return static_cast<int>(index / kMaxRows + 1); };
    return std::array{multiplyTiles<HWY_MIN(int{kIndex % kMaxRows + 1}, rowsFor(vectorsOf(kIndex))), vectorsOf(kIndex),
                                    (kPaired && vectorsOf(kIndex) > 1 && kIndex % kMaxRows > 2)>...};
  }

  // The rows are shared evenly among the tiles, since a short last tile would leave the FMA units waiting.
  static void multiply(const Product<T>& product, const Panel<T>& panel, Prefetch prefetch) {
    using Indices = std::make_index_sequence<size_t{kTileVectors} * kMaxRows>;
    static constexpr std::array kKernels{tileKernels<false>(Indices()), tileKernels<kPairsRows>(Indices())};
    static constexpr int kMostRows[] = {rowsFor(1), rowsFor(2), rowsFor(3), rowsFor(4)};
    const auto vectors = static_cast<int>((panel.columns + kLanes - 1) / kLanes);
    const auto* kernels = &kKernels[vectors * kLanes - panel.columns >= kLanes / 2 ? 1 : 0][(vectors - 1) * kMaxRows];
    const int mostRows = kMostRows[vectors - 1];
    // Tiny products are spared the divisions.
    const bool single = product.rows <= mostRows;
    const int64_t tiles = single ? 1 : (product.rows + mostRows - 1) / mostRows;
    const int64_t shortRows = single ? product.rows : product.rows / tiles;
    const int64_t tallEnd = (product.rows - shortRows * tiles) * (shortRows + 1);
    const int64_t steps = tiles * product.depth * HWY_MAX(1, prefetchesFor(vectors));
    const int64_t step = prefetch.bytes == 0 ? 0 : HWY_MIN(64, (prefetch.bytes + steps - 1) / steps);
    auto next = reinterpret_cast<uintptr_t>(step == 0 ? panel.data : prefetch.start);
    if (tallEnd > 0) next = kernels[shortRows](product, panel, 0, tallEnd, next, step);
    kernels[shortRows - 1](product, panel, tallEnd, product.rows, next, step);
  }

  static void packTransposed(const StridedMatrix<T>& from, int64_t rows, int64_t columns, T* to, int64_t stride) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t row = 0; row < rows; row += kLanes) {
        const T* in = from.from(row, column).data;
        T* out = to + row * stride + column;
        V square[kLanes];
        SD_UNROLL for (int i = 0; i < kLanes; ++i) {
          square[i] = column + i < columns ? loadFirst(in + i * from.columnStride, rows - row) : hn::Zero(d);
        }
        simd::transposeSquare(d, square);
        SD_UNROLL for (int i = 0; i < kLanes; ++i) {
          if (row + i < rows) hn::StoreU(square[i], d, out + i * stride);
        }
      }
    }
  }

  static void pack(const StridedMatrix<T>& matrix, int64_t rows, int64_t columns, T* to, int64_t stride) {
    const StridedMatrix<T> from = matrix;  // a copy, which the stores cannot alias
    constexpr int64_t kRowsAhead = 16;
    const bool contiguousRows = from.columnStride == 1 || columns == 1;
    if (from.rowStride == 1 && rows > 1 && from.columnStride != 1)
      return packTransposed(from, rows, columns, to, stride);
    for (int64_t row = 0; row < rows; ++row, to += stride) {
      const T* in = from.from(row, 0).data;
      if (contiguousRows) {
        for (int64_t i = 0; i < columns; i += kLanes) {
          // Short runs a page apart defeat the hardware's prefetcher.
          __builtin_prefetch(in + i + kRowsAhead * from.rowStride);
          hn::StoreU(loadFirst(in + i, columns - i), d, to + i);
        }
      } else {
        hn::StoreU(hn::Zero(d), d, to + (columns - 1) / kLanes * kLanes);
        for (int64_t i = 0; i < columns; ++i) std::memcpy(to + i, in + i * from.columnStride, sizeof(T));
      }
    }
  }
};

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
