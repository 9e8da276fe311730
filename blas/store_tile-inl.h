// The end of a register tile: addend, activation and stores.
#if defined(SD_STORE_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_STORE_TILE_INL_H
#undef SD_STORE_TILE_INL_H
#else
#define SD_STORE_TILE_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

#include "blas/gemm_kernel.h"
#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace simd = sd::simd::HWY_NAMESPACE;

// Defined in activate.cpp.
ActivateKernel activate;

template <int kRows, int kVectors>
HWY_INLINE void activateTile(simd::Floats (&sums)[kRows][kVectors], const Activation& activation) {
  constexpr int kCount = kRows * kVectors;
  const auto sum = [&](int i) HWY_ATTR -> simd::Floats& { return sums[i / kVectors][i % kVectors]; };
  if (activation.kind == Activation::Kind::Clamp) {
    SD_UNROLL for (int i = 0; i < kCount; ++i) sum(i) = simd::atLeast(sum(i), simd::splat(activation.alpha));
    if (activation.beta < std::numeric_limits<float>::infinity()) {
      SD_UNROLL for (int i = 0; i < kCount; ++i) sum(i) = simd::atMost(sum(i), simd::splat(activation.beta));
    }
  } else if (activation) {
    // One long run in L1, where C would be short runs in lines that have not arrived yet.
    HWY_ALIGN float values[kCount * simd::kLanes];
    SD_UNROLL for (int i = 0; i < kCount; ++i) simd::store(sum(i), values + i * simd::kLanes);
    activate(activation, values, 0, values, 0, 1, kCount * simd::kLanes);
    SD_UNROLL for (int i = 0; i < kCount; ++i) sum(i) = simd::load(values + i * simd::kLanes);
  }
}

/// The sums already have alpha and the bias. Those in sums[r] go to row rowOf(r).
template <typename T, typename V, int kRows, int kVectors, typename RowOf>
HWY_INLINE void storeTile(V (&sums)[kRows][kVectors], const Product<T>& product, int64_t columns, RowOf rowOf) {
  constexpr hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  // Only the last vector can be partial.
  const int64_t lastLanes = columns - (kVectors - 1) * kLanes;
  const auto isWhole = [=](int v) { return v + 1 < kVectors || lastLanes == kLanes; };
  const Epilogue<T>& epilogue = product.epilogue;
  if (epilogue.addend != nullptr) {
    const V beta = hn::Set(d, epilogue.beta);
    const int64_t stride = epilogue.addendRowStride;
    if (HWY_LIKELY(epilogue.addendColumnStride != 0)) {
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        const T* addend = epilogue.addend + rowOf(r) * stride;
        SD_UNROLL for (int v = 0; v < kVectors; ++v, addend += kLanes) {
          sums[r][v] =
              hn::MulAdd(isWhole(v) ? hn::LoadU(d, addend) : hn::LoadN(d, addend, lastLanes), beta, sums[r][v]);
        }
      }
    } else {
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        const V addend = hn::Set(d, epilogue.addend[rowOf(r) * stride]);
        SD_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(addend, beta, sums[r][v]);
      }
    }
  }
  if constexpr (std::is_same_v<T, float>) activateTile(sums, epilogue.activation);
  T* const start = product.c;
  const int64_t stride = product.cStride;
  SD_UNROLL for (int r = 0; r < kRows; ++r) {
    T* c = start + rowOf(r) * stride;
    SD_UNROLL for (int v = 0; v < kVectors; ++v, c += kLanes) {
      isWhole(v) ? hn::StoreU(sums[r][v], d, c) : hn::StoreN(sums[r][v], d, c, lastLanes);
    }
  }
}

}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
