// What the kernels on strips share.
#if defined(SD_BLOCKS_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_BLOCKS_STRIP_INL_H
#undef SD_BLOCKS_STRIP_INL_H
#else
#define SD_BLOCKS_STRIP_INL_H
#endif

#include <hwy/highway.h>

#include "blas/blocks/kernel.h"
#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::blocks::HWY_NAMESPACE {
using namespace sd::simd::HWY_NAMESPACE;

inline constexpr hn::RebindToSigned<FloatTag> kIntegers;
inline constexpr int kVectors = kRegisters == 32 ? 4 : 3;
inline constexpr int64_t kWidth = kVectors * kLanes;
inline constexpr int kStreamRows = kRegisters == 32 ? 4 : 2;
// How far ahead the levels and their parameters are fetched, in elements.
inline constexpr int64_t kWordsAhead = 1024;
inline constexpr int64_t kParametersAhead = 256;

template <typename T>
HWY_INLINE void prefetchRow(const T* row) {
  SD_UNROLL for (int64_t i = 0; i < kWidth; i += 64 / sizeof(T)) __builtin_prefetch(row + i);
}

HWY_INLINE void prefetchParameters(const Strip& strip, int64_t group) {
  const int64_t ahead = group * kWidth + kParametersAhead;
  prefetchRow(strip.scales + ahead);
  if (strip.byteZeros != nullptr) prefetchRow(strip.byteZeros + ahead);
}

HWY_INLINE Floats zerosAt(const Strip& strip, int64_t offset) {
  if (strip.byteZeros != nullptr) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, FloatTag>(), strip.byteZeros + offset);
    return hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, bytes));
  }
  return strip.floatZeros != nullptr ? load(strip.floatZeros + offset) : splat(strip.zero);
}

}  // namespace sd::blas::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
