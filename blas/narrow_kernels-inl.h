// Kernels for products with a side too short for a register tile.
#if defined(SD_NARROW_KERNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_NARROW_KERNELS_INL_H
#undef SD_NARROW_KERNELS_INL_H
#else
#define SD_NARROW_KERNELS_INL_H
#endif

#include <hwy/highway.h>

#include "blas/gemm_kernel.h"
#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {

template <typename T>
class NarrowKernels {
 public:
  static void multiplyByDots(const Product<T>& product, const T* b, int64_t bStride, int64_t columns) {
    int64_t row = 0;
    for (; row + 4 <= product.rows; row += 4) dotRows<4>(product, row, b, bStride, columns);
    for (; row < product.rows; ++row) dotRows<1>(product, row, b, bStride, columns);
    activateResult(product, columns);
  }

  static void multiplyBySweeps(const Product<T>& product, int64_t aDepthStride, const T* b, int64_t bStride,
                               int64_t columns) {
    const Epilogue<T>& epilogue = product.epilogue;
    for (int64_t r = 0; r < product.rows; ++r) {
      for (int64_t j = 0; j < columns; j += kLanes) {
        V start = epilogue.bias != nullptr ? loadFirst(epilogue.bias + j, columns - j) : hn::Zero(d);
        if (epilogue.addend != nullptr) {
          const T* addend = epilogue.addend + r * epilogue.addendRowStride;
          const V value = epilogue.addendColumnStride == 0 ? hn::Set(d, *addend) : loadFirst(addend + j, columns - j);
          start = hn::MulAdd(value, hn::Set(d, epilogue.beta), start);
        }
        storeFirst(start, product.c + r * product.cStride + j, columns - j);
      }
    }
    constexpr int kDepth = simd::kRegisters / 4;
    int64_t k = 0;
    const auto sweepRows = [&](auto depth) HWY_ATTR {
      (product.rows == 2 ? sweep<2, depth()> : sweep<1, depth()>)(product, k, aDepthStride, b, bStride, columns);
    };
    for (; k + kDepth <= product.depth; k += kDepth) sweepRows(std::integral_constant<int, kDepth>());
    for (; k < product.depth; ++k) sweepRows(std::integral_constant<int, 1>());
    activateResult(product, columns);
  }

 protected:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr int64_t kLanes = hn::MaxLanes(d);

  static HWY_INLINE V loadFirst(const T* from, int64_t count) {
    return count >= kLanes ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
  }
  static HWY_INLINE void storeFirst(V value, T* to, int64_t count) {
    HWY_LIKELY(count >= kLanes) ? hn::StoreU(value, d, to) : hn::StoreN(value, d, to, count);
  }

 private:
  static void activateResult([[maybe_unused]] const Product<T>& product, [[maybe_unused]] int64_t columns) {
    if constexpr (std::is_same_v<T, float>) {
      const Activation& activation = product.epilogue.activation;
      if (activation)
        activate(activation, product.c, product.cStride, product.c, product.cStride, product.rows, columns);
    }
  }

  // Adds kDepth rows of B, each from end to end, to C.
  template <int kRows, int kDepth>
  static HWY_NOINLINE void sweep(const Product<T>& product, int64_t k, int64_t aDepthStride, const T* b,
                                 int64_t bStride, int64_t columns) {
    V factors[kRows][kDepth];
    SD_UNROLL for (int i = 0; i < kRows * kDepth; ++i) {
      const T a = product.a[i / kDepth * product.aRowStride + (k + i % kDepth) * aDepthStride];
      factors[i / kDepth][i % kDepth] = hn::Set(d, product.epilogue.alpha * a);
    }
    const int64_t cStride = product.cStride;
    T* const c = product.c;
    b += k * bStride;
    const auto step = [&](int64_t j, int64_t lanes) HWY_ATTR {
      V sums[kRows];
      SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = loadFirst(c + r * cStride + j, lanes);
      SD_UNROLL for (int i = 0; i < kDepth; ++i) {
        const V right = loadFirst(b + i * bStride + j, lanes);
        SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r] = hn::MulAdd(factors[r][i], right, sums[r]);
      }
      SD_UNROLL for (int r = 0; r < kRows; ++r) storeFirst(sums[r], c + r * cStride + j, lanes);
    };
    int64_t j = 0;
    for (; j + kLanes <= columns; j += kLanes) step(j, kLanes);
    if (j < columns) step(j, columns - j);
  }

  template <int kRows, int kColumns>
  static HWY_NOINLINE void dotTile(const Product<T>& product, int64_t row, const T* b, int64_t bStride,
                                   int64_t column) {
    const int64_t depth = product.depth;
    const int64_t* const offsets = product.depthOffsets;
    const T* a[kRows];
    SD_UNROLL for (int r = 0; r < kRows; ++r) a[r] = product.rowStart(row + r);
    b += column * bStride;
    V sums[kRows][kColumns];
    SD_UNROLL for (int k = 0; k < kRows * kColumns; ++k) sums[k / kColumns][k % kColumns] = hn::Zero(d);
    const auto step = [&](int64_t i, int64_t lanes) HWY_ATTR {
      V right[kColumns];
      SD_UNROLL for (int j = 0; j < kColumns; ++j) right[j] = loadFirst(b + j * bStride + i, lanes);
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        const V left = loadFirst(a[r] + (offsets != nullptr ? offsets[i] : i), lanes);
        SD_UNROLL for (int j = 0; j < kColumns; ++j) sums[r][j] = hn::MulAdd(left, right[j], sums[r][j]);
      }
    };
    int64_t i = 0;
    for (; i + kLanes <= depth; i += kLanes) step(i, kLanes);
    if (i < depth) step(i, depth - i);

    T totals[kRows * kColumns];
    SD_UNROLL for (int k = 0; k < kRows * kColumns; ++k) totals[k] = hn::ReduceSum(d, sums[k / kColumns][k % kColumns]);
    const Epilogue<T> epilogue = product.epilogue;
    for (int k = 0; k < kRows * kColumns; ++k) {
      const int64_t r = row + k / kColumns;
      const int64_t j = column + k % kColumns;
      // In lanes, where the rounding of a multiply-add is not the compiler's choice and so cannot differ between tiles.
      V result = hn::Set(d, epilogue.bias != nullptr ? epilogue.bias[j] : T{0});
      result = hn::MulAdd(hn::Set(d, epilogue.alpha), hn::Set(d, totals[k]), result);
      if (epilogue.addend != nullptr) {
        const T addend = epilogue.addend[r * epilogue.addendRowStride + j * epilogue.addendColumnStride];
        result = hn::MulAdd(hn::Set(d, epilogue.beta), hn::Set(d, addend), result);
      }
      product.c[r * product.cStride + j] = hn::GetLane(result);
    }
  }

  template <int kRows>
  static void dotRows(const Product<T>& product, int64_t row, const T* b, int64_t bStride, int64_t columns) {
    constexpr int kColumns = kRows == 1 || simd::kRegisters >= 32 ? 4 : 2;
    int64_t j = 0;
    for (; j + kColumns <= columns; j += kColumns) dotTile<kRows, kColumns>(product, row, b, bStride, j);
    for (; j + 2 <= columns; j += 2) dotTile<kRows, 2>(product, row, b, bStride, j);
    if (j < columns) dotTile<kRows, 1>(product, row, b, bStride, j);
  }
};

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
