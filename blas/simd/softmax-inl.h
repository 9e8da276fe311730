// Softmax along a contiguous row of f32.
#if defined(SD_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_SOFTMAX_INL_H
#undef SD_SOFTMAX_INL_H
#else
#define SD_SOFTMAX_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::simd::HWY_NAMESPACE {

/// The first `count` lanes, and minus infinity in the others.
HWY_INLINE Floats loadScores(const float* from, int64_t count) {
  return hn::LoadNOr(splat(-std::numeric_limits<float>::infinity()), kFloats, from, count);
}

/// The largest of a row, in every lane. It may miss a NaN, which the row's exponentials still show.
HWY_INLINE Floats rowMaximum(const float* row, int64_t length) {
  if (length < kLanes) return hn::MaxOfLanes(kFloats, loadScores(row, length));
  Floats even = load(row);
  Floats odd = load(row + length - kLanes);
  int64_t i = kLanes;
  for (; i + 2 * kLanes < length; i += 2 * kLanes) {
    even = hn::Max(even, load(row + i));
    odd = hn::Max(odd, load(row + i + kLanes));
  }
  if (i + kLanes < length) even = hn::Max(even, load(row + i));
  return hn::MaxOfLanes(kFloats, hn::Max(even, odd));
}

/// exp(x - largest) for x up to `largest`. Subtracting before scaling keeps scores under a huge mask exact.
HWY_INLINE Floats expBelow(Floats x, Floats largest) { return exp2(hn::Mul(hn::Sub(x, largest), splat(kLog2E))); }

/// Returns the sum of exp(x - largest) in every lane, and with kKeep writes the terms. `from` may be `to`.
template <bool kKeep = true>
HWY_INLINE Floats exponentiateRow(const float* from, [[maybe_unused]] float* to, int64_t length, Floats largest) {
  Floats sum = hn::Zero(kFloats);
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    const Floats term = expBelow(load(from + i), largest);
    if constexpr (kKeep) store(term, to + i);
    sum = hn::Add(sum, term);
  }
  if (i < length) {
    const Floats term = expBelow(loadScores(from + i, length - i), largest);
    if constexpr (kKeep) hn::StoreN(term, kFloats, to + i, length - i);
    sum = hn::Add(sum, term);
  }
  return hn::SumOfLanes(kFloats, sum);
}

HWY_INLINE void scaleRow(float* row, int64_t length, Floats factor) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) store(hn::Mul(load(row + i), factor), row + i);
  if (i < length) storeFirst(hn::Mul(loadFirst(row + i, length - i), factor), row + i, length - i);
}

/// `from` may be `to`.
HWY_INLINE void softmaxRow(const float* from, float* to, int64_t length) {
  scaleRow(to, length, hn::Div(splat(1), exponentiateRow(from, to, length, rowMaximum(from, length))));
}

}  // namespace sd::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
