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
template <Fold kFold, bool kLast>
HWY_INLINE auto replaces(Floats x, Floats best) {
  const auto beats = [](Floats a, Floats b) HWY_ATTR {
    return hn::Or(kFold == Fold::Max ? hn::Gt(a, b) : hn::Lt(a, b), hn::AndNot(hn::IsNaN(b), hn::IsNaN(a)));
  };
  return kLast ? hn::Not(beats(best, x)) : beats(x, best);
}

// `value` must be there.
template <bool kLast>
HWY_INLINE int64_t positionOf(float value, const float* from, int64_t length) {
  for (int64_t i = kLast ? (length - 1) / kLanes * kLanes : 0;; i += kLast ? -kLanes : kLanes) {
    const Floats x = loadFirst(from + i, length - i);
    const auto found = hn::And(std::isnan(value) ? hn::IsNaN(x) : hn::Eq(x, splat(value)),
                               hn::FirstN(kFloats, std::min(kLanes, length - i)));
    if (hn::AllFalse(kFloats, found)) continue;
    return i + (kLast ? hn::FindKnownLastTrue(kFloats, found) : hn::FindKnownFirstTrue(kFloats, found));
  }
}

// Folds a row piece by piece, and then reads only the winning piece again.
template <Fold kFold, bool kLast>
HWY_FLATTEN void searchRows(const float* from, int64_t rows, int64_t length, int64_t* to) {
  constexpr int64_t kPiece = 2048;
  for (int64_t row = 0; row < rows; ++row, from += length) {
    float best = 0;
    int64_t winner = 0;
    for (int64_t start = 0; start < length; start += kPiece) {
      const float extreme = foldRow<kFold>(from + start, std::min(kPiece, length - start));
      if (start > 0 && hn::AllFalse(kFloats, replaces<kFold, kLast>(splat(extreme), splat(best)))) continue;
      best = extreme;
      winner = start;
    }
    to[row] = winner + positionOf<kLast>(best, from + winner, std::min(kPiece, length - winner));
  }
}

template <Fold kFold, bool kLast>
HWY_FLATTEN void searchColumns(const float* from, int64_t columns, int64_t length, int64_t stride, int64_t* to) {
  // A strip this wide is read in long runs, while its winners stay in the first cache.
  constexpr int64_t kStrip = 512;
  const hn::RebindToSigned<FloatTag> d;
  HWY_ALIGN float best[kStrip];
  HWY_ALIGN int32_t winners[kStrip];
  for (int64_t left = 0; left < columns; left += kStrip) {
    const int64_t width = std::min(kStrip, columns - left);
    std::fill_n(best, roundUp(width, kLanes), hn::GetLane(neutral<kFold>()));
    std::fill_n(winners, roundUp(width, kLanes), 0);
    for (int32_t position = 0; position < length; ++position) {
      forVectors(kFloats, width, [&](int64_t i, auto count) HWY_ATTR {
        const Floats x = loadLanes(kFloats, from + position * stride + left + i, count);
        const Floats old = load(best + i);
        const auto wins = replaces<kFold, kLast>(x, old);
        store(hn::IfThenElse(wins, x, old), best + i);
        hn::Store(hn::IfThenElse(hn::RebindMask(d, wins), hn::Set(d, position), hn::Load(d, winners + i)), d,
                  winners + i);
      });
    }
    std::copy_n(winners, width, to + left);
  }
}

template <Fold kFold, bool kLast>
constexpr SearchRoutines kRoutines{searchRows<kFold, kLast>, searchColumns<kFold, kLast>};

}  // namespace

SearchRoutines chooseSearch(bool largest, bool last) {
  if (largest) return last ? kRoutines<Fold::Max, true> : kRoutines<Fold::Max, false>;
  return last ? kRoutines<Fold::Min, true> : kRoutines<Fold::Min, false>;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

SearchRoutines searchRoutines(Isa isa, bool largest, bool last) { return SD_FOR_ISA(isa, chooseSearch)(largest, last); }

}  // namespace sd::cpu
#endif
