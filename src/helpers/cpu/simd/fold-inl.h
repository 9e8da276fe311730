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

template <Fold kFold>
HWY_INLINE Floats neutral() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return splat(kFold == Fold::Max ? -kInfinity : kFold == Fold::Min ? kInfinity : kFold == Fold::Product ? 1 : 0);
}

template <Fold kFold>
HWY_INLINE Floats foldIn(Floats total, Floats x) {
  if constexpr (kFold == Fold::Sum) return hn::Add(total, x);
  if constexpr (kFold == Fold::AbsoluteSum) return hn::Add(total, hn::Abs(x));
  if constexpr (kFold == Fold::SquareSum) return hn::MulAdd(x, x, total);
  if constexpr (kFold == Fold::Product) return hn::Mul(total, x);
  if constexpr (kFold == Fold::Max) return larger(total, x);
  if constexpr (kFold == Fold::Min) return smaller(total, x);
}

/// Evenly spaced places to read, `step` floats apart.
struct Taps {
  int64_t count;
  int64_t step;
};
/// The same with a count that the compiler can unroll.
template <int kCount>
struct FixedTaps {
  int64_t step;
};

template <typename Visit>
HWY_INLINE void forTaps(const float* from, const Visit& visit) {
  visit(from);
}
template <typename Visit, typename... Inner>
HWY_INLINE void forTaps(const float* from, const Visit& visit, Taps taps, Inner... inner) {
  for (int64_t i = 0; i < taps.count; ++i) forTaps(from + i * taps.step, visit, inner...);
}
template <typename Visit, int kCount, typename... Inner>
HWY_INLINE void forTaps(const float* from, const Visit& visit, FixedTaps<kCount> taps, Inner... inner) {
  SD_UNROLL
  for (int i = 0; i < kCount; ++i) forTaps(from + i * taps.step, visit, inner...);
}

/// Folds each of `columns` neighbouring columns over nested taps, and calls emit(vector, firstColumn, count).
template <Fold kFold, typename Emit, typename... Nested>
HWY_INLINE void foldColumns(const float* from, int64_t columns, const Emit& emit, Nested... taps) {
  // Several vectors at once hide the latency of each fold and share the loops' cost.
  const auto foldVectors = [&]<int kVectors>(std::integral_constant<int, kVectors>, int64_t column, auto count)
                               HWY_ATTR {
                                 Floats totals[kVectors];
                                 SD_UNROLL
                                 for (Floats& total : totals) total = neutral<kFold>();
                                 const auto visit = [&](const float* tap) HWY_ATTR {
                                   SD_UNROLL
                                   for (int i = 0; i < kVectors; ++i)
                                     totals[i] = foldIn<kFold>(totals[i], loadLanes(kFloats, tap + i * kLanes, count));
                                 };
                                 forTaps(from + column, visit, taps...);
                                 SD_UNROLL
                                 for (int i = 0; i < kVectors; ++i, column += kLanes) emit(totals[i], column, count);
                               };
  int64_t column = 0;
  for (; column + 4 * kLanes <= columns; column += 4 * kLanes)
    foldVectors(std::integral_constant<int, 4>(), column, AllLanes());
  if (column + 2 * kLanes <= columns) {
    foldVectors(std::integral_constant<int, 2>(), column, AllLanes());
    column += 2 * kLanes;
  }
  for (; column < columns; column += kLanes)
    foldVectors(std::integral_constant<int, 1>(), column, HWY_MIN(kLanes, columns - column));
}

template <Fold kFold>
HWY_INLINE float foldLanes(Floats totals) {
  if constexpr (merging(kFold) == Fold::Sum) {
    return hn::ReduceSum(kFloats, totals);
  } else if constexpr (kFold == Fold::Product) {
    float product = 1;
    for (int64_t i = 0; i < kLanes; ++i) product *= hn::ExtractLane(totals, i);
    return product;
  } else {
    if (!hn::AllFalse(kFloats, hn::IsNaN(totals))) return std::numeric_limits<float>::quiet_NaN();
    return kFold == Fold::Max ? hn::ReduceMax(kFloats, totals) : hn::ReduceMin(kFloats, totals);
  }
}

template <Fold kFold>
HWY_INLINE float foldRow(const float* from, int64_t length) {
  constexpr int64_t kChains = 4;
  const int64_t strides = length / (kChains * kLanes);
  Floats total = neutral<kFold>();
  const auto merge = [&](Floats chain, int64_t, auto) HWY_ATTR { total = foldIn<merging(kFold)>(total, chain); };
  if (strides > 0) foldColumns<kFold>(from, kChains * kLanes, merge, Taps{strides, kChains * kLanes});
  int64_t i = strides * kChains * kLanes;
  for (; i + kLanes <= length; i += kLanes) total = foldIn<kFold>(total, load(from + i));
  if (i < length) total = foldIn<kFold>(total, hn::LoadNOr(neutral<kFold>(), kFloats, from + i, length - i));
  return foldLanes<kFold>(total);
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
