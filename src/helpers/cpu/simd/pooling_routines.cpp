#include "helpers/cpu/simd/pooling_routines.h"

#include <algorithm>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/pooling_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

// The output rows that share an image and a depth, and what lies under them.
struct Slab {
  const float* from;
  float* to;
  Taps depthTaps;
  float scale;
};

// Calls visit(slab, firstRow, endRow) for output rows [begin, end), at most `limit` at a time.
template <typename Visit>
HWY_INLINE void forSlabs(const PoolPlan& plan, const float* from, float* to, int64_t begin, int64_t end, int64_t limit,
                         const Visit& visit) {
  while (begin < end) {
    const int64_t row = begin % plan.height.positions;
    const int64_t slab = begin / plan.height.positions;
    const int64_t depth = slab % plan.depth.positions;
    const int64_t image = slab / plan.depth.positions;
    const auto offset = [&](const PoolPlan::ImageSteps& steps) {
      return image / plan.imagesPerBatch * steps.batch + image % plan.imagesPerBatch * steps.channel;
    };
    const PoolSpan& span = plan.depth.spans[depth];
    const int64_t count = std::min({plan.height.positions - row, end - begin, limit});
    visit(Slab{from + offset(plan.inputSteps) + span.offset,
               to + offset(plan.outputSteps) + depth * plan.depth.outputStep,
               {span.count, plan.depth.tapStep},
               span.scale},
          row, row + count);
    begin += count;
  }
}

template <Fold kFold>
HWY_INLINE Floats finish(Floats total, Floats scale) {
  return kFold == Fold::Sum ? hn::Mul(total, scale) : kFold == Fold::SquareSum ? hn::Sqrt(total) : total;
}

template <Fold kFold>
HWY_FLATTEN void poolPixels(const PoolPlan& shared, const float* from, float* to, int64_t begin, int64_t end,
                            float* /*buffer*/) {
  const PoolPlan plan = shared;  // a copy that the stores cannot alias
  forSlabs(plan, from, to, begin, end, end, [&](const Slab& slab, int64_t firstRow, int64_t endRow) HWY_ATTR {
    for (int64_t y = firstRow; y < endRow; ++y) {
      const PoolSpan rows = plan.height.spans[y];
      for (int64_t x = 0; x < plan.width.positions; ++x) {
        const PoolSpan columns = plan.width.spans[x];
        const Floats scale = splat(slab.scale * rows.scale * columns.scale);
        float* pixel = slab.to + y * plan.height.outputStep + x * plan.width.outputStep;
        const auto emit = [&](Floats total, int64_t i, auto count)
                              HWY_ATTR { storeLanes(finish<kFold>(total, scale), kFloats, pixel + i, count); };
        foldColumns<kFold>(slab.from + rows.offset + columns.offset, plan.pixel, emit, slab.depthTaps,
                           Taps{rows.count, plan.height.tapStep}, Taps{columns.count, plan.width.tapStep});
      }
    }
  });
}

// A vector of floats that lie `stride` apart.
HWY_INLINE Floats loadStrided(const float* from, [[maybe_unused]] int64_t stride) {
#if HWY_TARGET == HWY_SCALAR
  return load(from);
#else
  if (stride == 2) return hn::ConcatEven(kFloats, load(from + kLanes), load(from));
  const hn::RebindToSigned<FloatTag> d;
  return hn::GatherIndex(kFloats, from, hn::Mul(hn::Iota(d, 0), hn::Set(d, static_cast<int32_t>(stride))));
#endif
}

template <Fold kFold>
HWY_INLINE void foldAlongRow(const PoolPlan& plan, const float* buffer, float scale, float* to) {
  const PoolPlan::Separable& row = plan.separable;
  const int64_t length = plan.width.positions * plan.pixel;
  const Taps taps{row.kernel, plan.width.tapStep};
  const auto emit = [&](Floats total, int64_t i, auto count) HWY_ATTR {
    const Floats scales =
        kFold == Fold::Sum ? hn::Mul(splat(scale), loadLanes(kFloats, row.scales + i, count)) : splat(1);
    storeLanes(finish<kFold>(total, scales), kFloats, to + i, count);
  };
  if (row.stride == 1) return foldColumns<merging(kFold)>(buffer, length, emit, taps);
  forVectors(kFloats, length, [&](int64_t i, auto count) HWY_ATTR {
    Floats total = neutral<kFold>();
    const auto visit = [&](const float* tap)
                           HWY_ATTR { total = foldIn<merging(kFold)>(total, loadStrided(tap, row.stride)); };
    forTaps(buffer + i * row.stride, visit, taps);
    emit(total, i, count);
  });
}

// Works on several rows at a time, since an unaligned load stalls on stores that have not reached the cache.
template <Fold kFold>
HWY_FLATTEN void poolSeparably(const PoolPlan& shared, const float* from, float* to, int64_t begin, int64_t end,
                               float* buffer) {
  const PoolPlan plan = shared;  // a copy that the stores cannot alias
  const PoolPlan::Separable& row = plan.separable;
  const int64_t inputEnd = (row.inputStart + row.inputLength) / kLanes * kLanes;
  for (int64_t y = 0; y < std::min(row.bufferRows, end - begin); ++y) {
    float* line = buffer + y * row.bufferLength;
    for (int64_t i = 0; i < row.inputStart; i += kLanes) store(neutral<kFold>(), line + i);
    for (int64_t i = inputEnd; i < row.bufferLength; i += kLanes) store(neutral<kFold>(), line + i);
  }
  forSlabs(plan, from, to, begin, end, row.bufferRows,
           [&](const Slab& slab, int64_t firstRow, int64_t endRow) HWY_ATTR {
             for (int64_t y = firstRow; y < endRow; ++y) {
               const PoolSpan rows = plan.height.spans[y];
               float* line = buffer + (y - firstRow) * row.bufferLength + row.inputStart;
               const auto emit = [&](Floats total, int64_t i, auto count)
                                     HWY_ATTR { storeLanes(total, kFloats, line + i, count); };
               foldColumns<kFold>(slab.from + rows.offset, row.inputLength, emit, slab.depthTaps,
                                  Taps{rows.count, plan.height.tapStep});
             }
             for (int64_t y = firstRow; y < endRow; ++y) {
               foldAlongRow<kFold>(plan, buffer + (y - firstRow) * row.bufferLength + row.windowStart,
                                   slab.scale * plan.height.spans[y].scale, slab.to + y * plan.height.outputStep);
             }
           });
}

}  // namespace

PoolRoutine* choosePool(Fold fold, bool separable) {
  if (fold == Fold::Max) return separable ? poolSeparably<Fold::Max> : poolPixels<Fold::Max>;
  if (fold == Fold::Sum) return separable ? poolSeparably<Fold::Sum> : poolPixels<Fold::Sum>;
  return separable ? poolSeparably<Fold::SquareSum> : poolPixels<Fold::SquareSum>;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

PoolRoutine* poolRoutine(Isa isa, Fold fold, bool separable) { return SD_FOR_ISA(isa, choosePool)(fold, separable); }

}  // namespace sd::cpu
#endif
