#include "helpers/cpu/simd/search_routines.h"

#include <algorithm>
#include <cmath>

#include "array/shape.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/search_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

// Whether x, which comes later, takes the place of `best`.
template <Fold kFold, bool kLast, typename V>
HWY_INLINE auto replaces(V x, V best) {
  const auto beats = [](V a, V b) HWY_ATTR {
    return hn::Or(kFold == Fold::Max ? hn::Gt(a, b) : hn::Lt(a, b), hn::AndNot(hn::Eq(a, a), hn::Eq(b, b)));
  };
  return kLast ? hn::Not(beats(best, x)) : beats(x, best);
}

// `value` must be there, and is NaN if any element is.
template <bool kLast, typename T>
HWY_INLINE int64_t positionOf(T value, const T* from, int64_t length) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  const int64_t last = (length - 1) / kWidth * kWidth;
  const bool isNan = std::isnan(value);
  for (int64_t i = kLast ? last : 0;; i += kLast ? -kWidth : kWidth) {
    const auto matches = [&](VectorOf<T> x)
                             HWY_ATTR { return isNan ? hn::Not(hn::Eq(x, x)) : hn::Eq(x, hn::Set(d, value)); };
    const auto found = i < last ? matches(hn::LoadU(d, from + i))
                                : hn::And(matches(hn::LoadN(d, from + i, length - i)), hn::FirstN(d, length - i));
    if (hn::AllFalse(d, found)) continue;
    return i + (kLast ? hn::FindKnownLastTrue(d, found) : hn::FindKnownFirstTrue(d, found));
  }
}

// Folds a row piece by piece, and then reads only the winning piece again.
template <Fold kFold, bool kLast, typename T>
HWY_FLATTEN void searchRows(const void* source, int64_t rows, int64_t length, int64_t* to) {
  constexpr int64_t kPiece = 2048;
  const hn::ScalableTag<T> d;
  const T* from = static_cast<const T*>(source);
  for (int64_t row = 0; row < rows; ++row, from += length) {
    T best = 0;
    int64_t winner = 0;
    for (int64_t start = 0; start < length; start += kPiece) {
      const T extreme = foldRow<kFold>(from + start, std::min(kPiece, length - start));
      if (start > 0 && hn::AllFalse(d, replaces<kFold, kLast>(hn::Set(d, extreme), hn::Set(d, best)))) continue;
      best = extreme;
      winner = start;
    }
    to[row] = winner + positionOf<kLast>(best, from + winner, std::min(kPiece, length - winner));
  }
}

template <Fold kFold, bool kLast, typename T>
HWY_FLATTEN void searchColumns(const void* source, int64_t columns, int64_t length, int64_t stride, int64_t* to) {
  // A strip this wide is read in long runs, while its winners stay in the first cache.
  constexpr int64_t kStrip = 512;
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> places;
  const T* from = static_cast<const T*>(source);
  HWY_ALIGN T best[kStrip];
  HWY_ALIGN hwy::MakeSigned<T> winners[kStrip];
  for (int64_t left = 0; left < columns; left += kStrip) {
    const int64_t width = std::min(kStrip, columns - left);
    std::fill_n(best, roundUp(width, hn::MaxLanes(d)), hn::GetLane(neutral<kFold, T>()));
    std::fill_n(winners, roundUp(width, hn::MaxLanes(d)), 0);
    for (int32_t position = 0; position < length; ++position) {
      forVectors(d, width, [&](int64_t i, auto count) HWY_ATTR {
        const VectorOf<T> x = loadLanes(d, from + position * stride + left + i, count);
        const VectorOf<T> old = hn::Load(d, best + i);
        const auto wins = replaces<kFold, kLast>(x, old);
        hn::Store(hn::IfThenElse(wins, x, old), d, best + i);
        hn::Store(
            hn::IfThenElse(hn::RebindMask(places, wins), hn::Set(places, position), hn::Load(places, winners + i)),
            places, winners + i);
      });
    }
    std::copy_n(winners, width, to + left);
  }
}

template <Fold kFold, bool kLast, typename T>
constexpr SearchRoutines kRoutines{searchRows<kFold, kLast, T>, searchColumns<kFold, kLast, T>};

template <typename T>
SearchRoutines chooseFor(bool largest, bool last) {
  if (!last) return largest ? kRoutines<Fold::Max, false, T> : kRoutines<Fold::Min, false, T>;
  // Few ask for the last, so the wide types are spared that compilation.
  if constexpr (sizeof(T) == 4) return largest ? kRoutines<Fold::Max, true, T> : kRoutines<Fold::Min, true, T>;
  return {};
}

}  // namespace

SearchRoutines chooseSearch(DataType type, bool largest, bool last) {
  switch (type) {
    case DataType::FLOAT32: return chooseFor<float>(largest, last);
    case DataType::DOUBLE: return chooseFor<double>(largest, last);
    case DataType::INT32: return chooseFor<int32_t>(largest, last);
    case DataType::INT64: return chooseFor<int64_t>(largest, last);
    default: return {};
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

SearchRoutines searchRoutines(Isa isa, DataType type, bool largest, bool last) {
  return SD_FOR_ISA(isa, chooseSearch)(type, largest, last);
}

}  // namespace sd::cpu
#endif
