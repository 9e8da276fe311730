#include "helpers/cpu/simd/blend_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/blend_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

namespace {

// One point in each lane. Neighbouring points often read neighbouring cells, which a shuffle fetches faster than a
// gather.
HWY_INLINE void blendSingles(const Blend& blend, const float* from, float* to) {
  const hn::RebindToSigned<FloatTag> words;
  forVectors(kFloats, blend.points, [&](int64_t p, auto lanes) HWY_ATTR {
    Floats sum = hn::Zero(kFloats);
    for (int64_t i = p; i < blend.taps * blend.points; i += blend.points) {
      const auto offsets = loadLanes(words, blend.offsets + i, lanes);
      const int32_t first = blend.offsets[i];
      const auto steps = hn::Sub(offsets, hn::Set(words, first));
      const int32_t last = blend.offsets[i + HWY_MIN(kLanes, blend.points - p) - 1];
      const bool near = HWY_TARGET <= HWY_AVX3 && first >= 0 && last >= first && last - first < kLanes &&
                        hn::AllFalse(words, hn::Or(hn::IsNegative(steps), hn::Gt(offsets, hn::Set(words, last))));
      Floats cells;
      if (near) {
        cells = hn::TableLookupLanes(loadFirst(from + first, last - first + 1), hn::IndicesFromVec(kFloats, steps));
      } else {
        const auto present =
            hn::And(hn::Not(hn::IsNegative(offsets)), hn::FirstN(words, HWY_MIN(kLanes, blend.points - p)));
        cells = hn::MaskedGatherIndex(hn::RebindMask(kFloats, present), kFloats, from,
                                      hn::IfThenElseZero(present, offsets));
      }
      sum = hn::MulAdd(cells, loadLanes(kFloats, blend.weights + i, lanes), sum);
    }
    storeLanes(sum, kFloats, to + p, lanes);
  });
}

template <int kVectors, typename Count>
HWY_INLINE void blendVectors(const Blend& blend, int64_t point, const float* from, float* to, Count lanes) {
  Floats sums[kVectors];
  for (Floats& sum : sums) sum = hn::Zero(kFloats);
  for (int64_t i = point; i < blend.taps * blend.points; i += blend.points) {
    if (blend.offsets[i] < 0) continue;
    const Floats weight = splat(blend.weights[i]);
    SD_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(loadLanes(kFloats, from + blend.offsets[i] + v * kLanes, lanes), weight, sums[v]);
    }
  }
  SD_UNROLL
  for (int v = 0; v < kVectors; ++v) storeLanes(sums[v], kFloats, to + v * kLanes, lanes);
}

}  // namespace

HWY_FLATTEN void blendPoints(const Blend& given, const float* from, int64_t length, float* to) {
  const Blend blend = given;
  if (length == 1) return blendSingles(blend, from, to);
  for (int64_t point = 0; point < blend.points; ++point, to += length) {
    int64_t done = 0;
    for (; done + 4 * kLanes <= length; done += 4 * kLanes)
      blendVectors<4>(blend, point, from + done, to + done, AllLanes());
    forVectors(kFloats, length - done, [&](int64_t i, auto lanes) HWY_ATTR {
      blendVectors<1>(blend, point, from + done + i, to + done + i, lanes);
    });
  }
}

HWY_FLATTEN void addGridAxis(const GridAxis& given, const float* coordinates, int32_t step, int64_t taps,
                             int64_t points, int32_t* offsets, float* weights) {
  const GridAxis axis = given;
  const hn::RebindToSigned<FloatTag> words;
  const auto places = hn::Mul(hn::Iota(words, 0), hn::Set(words, step));
  const Floats low = splat(axis.clamps ? 0 : -2);
  const Floats high = splat(static_cast<float>(axis.length + (axis.clamps ? -1 : 1)));
  forVectors(kFloats, points, [&](int64_t p, auto lanes) HWY_ATTR {
    const Floats coordinate = hn::GatherIndexN(kFloats, coordinates + p * step, places, HWY_MIN(kLanes, points - p));
    const Floats free = hn::MulAdd(coordinate, splat(axis.scale), splat(axis.shift));
    const Floats position = hn::IfThenElse(hn::Gt(free, low), hn::Min(free, high), low);
    const Floats first = hn::Floor(position);
    for (const int side : {1, 0}) {
      const auto cell = hn::Add(hn::ConvertTo(words, first), hn::Set(words, side));
      const auto outside = hn::Or(hn::IsNegative(cell), hn::Ge(cell, hn::Set(words, axis.length)));
      const auto offset = hn::Mul(hn::IfThenZeroElse(outside, cell), hn::Set(words, axis.stride));
      const Floats share = side == 1 ? hn::Sub(position, first) : hn::Sub(splat(1), hn::Sub(position, first));
      for (int64_t i = p; i < taps * points; i += points) {
        const auto before = loadLanes(words, offsets + i, lanes);
        const auto after =
            hn::IfThenElse(hn::Or(outside, hn::IsNegative(before)), hn::Set(words, -1), hn::Add(before, offset));
        storeLanes(after, words, offsets + side * taps * points + i, lanes);
        storeLanes(hn::Mul(loadLanes(kFloats, weights + i, lanes), share), kFloats, weights + side * taps * points + i,
                   lanes);
      }
    }
  });
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

GridRoutine* gridRoutine(Isa isa) { return SD_FOR_ISA(isa, addGridAxis); }
BlendRoutine* blendRoutine(Isa isa) { return SD_FOR_ISA(isa, blendPoints); }

}  // namespace sd::cpu
#endif
