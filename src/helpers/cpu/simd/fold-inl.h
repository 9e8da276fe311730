// What reductions and pools share: folding runs of vectors into one.
#if defined(SD_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_FOLD_INL_H
#undef SD_FOLD_INL_H
#else
#define SD_FOLD_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

#include "helpers/cpu/simd/block-inl.h"
#include "helpers/cpu/simd/reduction_routines.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

template <typename T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;

template <Fold kFold, typename T = float>
HWY_INLINE VectorOf<T> neutral() {
  using Limits = std::numeric_limits<T>;
  constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return hn::Set(hn::ScalableTag<T>(), kFold == Fold::Max   ? kLowest
                                       : kFold == Fold::Min ? kHighest
                                                            : T{kFold == Fold::Product});
}

template <Fold kFold, typename V>
HWY_INLINE V foldIn(V total, V x) {
  constexpr bool kHasNan = std::is_floating_point_v<hn::TFromV<V>>;
  if constexpr (kFold == Fold::Sum) return hn::Add(total, x);
  if constexpr (kFold == Fold::AbsoluteSum) return hn::Add(total, hn::Abs(x));
  if constexpr (kFold == Fold::SquareSum) return hn::MulAdd(x, x, total);
  if constexpr (kFold == Fold::Product) return hn::Mul(total, x);
  if constexpr (kFold == Fold::Max && kHasNan) return larger(total, x);
  if constexpr (kFold == Fold::Min && kHasNan) return smaller(total, x);
  if constexpr (kFold >= Fold::Max && !kHasNan) return kFold == Fold::Max ? hn::Max(total, x) : hn::Min(total, x);
}

/// Evenly spaced places to read, `step` elements apart.
struct Taps {
  int64_t count;
  int64_t step;
};
/// The same with a count that the compiler can unroll.
template <int kCount>
struct FixedTaps {
  int64_t step;
};

template <typename T, typename Visit>
HWY_INLINE void forTaps(const T* from, const Visit& visit) {
  visit(from);
}
template <typename T, typename Visit, typename... Inner>
HWY_INLINE void forTaps(const T* from, const Visit& visit, Taps taps, Inner... inner) {
  for (int64_t i = 0; i < taps.count; ++i) forTaps(from + i * taps.step, visit, inner...);
}
template <typename T, typename Visit, int kCount, typename... Inner>
HWY_INLINE void forTaps(const T* from, const Visit& visit, FixedTaps<kCount> taps, Inner... inner) {
  SD_UNROLL
  for (int i = 0; i < kCount; ++i) forTaps(from + i * taps.step, visit, inner...);
}

/// Folds each of `columns` neighbouring columns over nested taps, and calls emit(vector, firstColumn, count).
template <Fold kFold, typename T, typename Emit, typename... Nested>
HWY_INLINE void foldColumns(const T* from, int64_t columns, const Emit& emit, Nested... taps) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  // Several vectors at once hide the latency of each fold and share the loops' cost.
  const auto foldVectors = [&]<int kVectors>(std::integral_constant<int, kVectors>, int64_t column, auto count)
                               HWY_ATTR {
                                 VectorOf<T> totals[kVectors];
                                 SD_UNROLL
                                 for (VectorOf<T>& total : totals) total = neutral<kFold, T>();
                                 const auto visit = [&](const T* tap) HWY_ATTR {
                                   SD_UNROLL
                                   for (int i = 0; i < kVectors; ++i)
                                     totals[i] = foldIn<kFold>(totals[i], loadLanes(d, tap + i * kWidth, count));
                                 };
                                 forTaps(from + column, visit, taps...);
                                 SD_UNROLL
                                 for (int i = 0; i < kVectors; ++i, column += kWidth) emit(totals[i], column, count);
                               };
  int64_t column = 0;
  for (; column + 4 * kWidth <= columns; column += 4 * kWidth)
    foldVectors(std::integral_constant<int, 4>(), column, AllLanes());
  if (column + 2 * kWidth <= columns) {
    foldVectors(std::integral_constant<int, 2>(), column, AllLanes());
    column += 2 * kWidth;
  }
  for (; column < columns; column += kWidth)
    foldVectors(std::integral_constant<int, 1>(), column, HWY_MIN(kWidth, columns - column));
}

template <Fold kFold, typename V, typename T = hn::TFromV<V>>
HWY_INLINE T foldLanes(V totals) {
  const hn::DFromV<V> d;
  if constexpr (merging(kFold) == Fold::Sum) {
    return hn::ReduceSum(d, totals);
  } else if constexpr (kFold == Fold::Product) {
    T product = 1;
    for (size_t i = 0; i < hn::MaxLanes(d); ++i) product *= hn::ExtractLane(totals, i);
    return product;
  } else {
    if (!hn::AllTrue(d, hn::Eq(totals, totals))) return std::numeric_limits<T>::quiet_NaN();
    return kFold == Fold::Max ? hn::ReduceMax(d, totals) : hn::ReduceMin(d, totals);
  }
}

template <Fold kFold, typename T>
HWY_INLINE T foldRow(const T* from, int64_t length) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  constexpr int64_t kStride = 4 * kWidth;
  const int64_t strides = length / kStride;
  VectorOf<T> total = neutral<kFold, T>();
  const auto merge = [&](VectorOf<T> chain, int64_t, auto) HWY_ATTR { total = foldIn<merging(kFold)>(total, chain); };
  if (strides > 0) foldColumns<kFold>(from, kStride, merge, Taps{strides, kStride});
  int64_t i = strides * kStride;
  for (; i + kWidth <= length; i += kWidth) total = foldIn<kFold>(total, hn::LoadU(d, from + i));
  if (i < length) total = foldIn<kFold>(total, hn::LoadNOr(neutral<kFold, T>(), d, from + i, length - i));
  return foldLanes<kFold>(total);
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
