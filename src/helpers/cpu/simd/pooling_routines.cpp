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
    const float* input = from + offset(plan.inputSteps) + span.offset;
    float* output = to + offset(plan.outputSteps) + depth * plan.depth.outputStep;
    visit(Slab{input, output, {span.count, plan.depth.tapStep}, span.scale}, row, row + count);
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
        const float* corner = slab.from + rows.offset + columns.offset;
        // The commonest window by far. With few channels, the loops would cost more than the folds.
        if (slab.depthTaps.count == 1 && rows.count == 3 && columns.count == 3) {
          foldColumns<kFold>(corner, plan.pixel, emit, FixedTaps<3>{plan.height.tapStep},
                             FixedTaps<3>{plan.width.tapStep});
        } else {
          foldColumns<kFold>(corner, plan.pixel, emit, slab.depthTaps, Taps{rows.count, plan.height.tapStep},
                             Taps{columns.count, plan.width.tapStep});
        }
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

#if HWY_TARGET <= HWY_AVX3
// Walks down one strip of output columns, as many as two vectors of each input row cover. Taps are shuffled out of
// those two, and the folds of the last kKernel input rows stay in registers. Passing NaN on doubles the time of a
// maximum, so unless it is kCareful this only looks for NaN, and returns whether the results are right.
template <Fold kFold, int kKernel, int kStride, bool kCareful>
HWY_INLINE bool poolStrip(const PoolPlan& plan, const Slab& slab, int64_t firstRow, int64_t endRow, int64_t column,
                          int64_t columns) {
  const PoolPlan::Separable& row = plan.separable;
  const auto fold = [](Floats a, Floats b) HWY_ATTR { return kCareful ? foldIn<kFold>(a, b) : hn::Max(a, b); };
  const auto before = [](int64_t lane) HWY_ATTR { return hn::FirstN(kFloats, std::clamp<int64_t>(lane, 0, kLanes)); };
  // Masks stand in for the padding, and keep the loads inside the row.
  const int64_t first = column * kStride + row.windowStart - row.inputStart;
  const auto lowMask = hn::AndNot(before(-first), before(row.inputLength - first));
  const auto highMask = hn::AndNot(before(-first - kLanes), before(row.inputLength - first - kLanes));
  const hn::RebindToSigned<FloatTag> d;
  const auto lanes = hn::Mul(hn::Iota(d, 0), hn::Set(d, kStride));
  const auto step = static_cast<int32_t>(plan.width.tapStep);
  const Floats scales = kFold == Fold::Sum ? loadFirst(row.scales + column, columns) : splat(1);

  auto sawNan = hn::MaskFalse(kFloats);
  int64_t source = firstRow * kStride - row.rowsAbove;
  const auto nextRow = [&]() HWY_ATTR {
    const int64_t y = source++;
    if (y < 0 || y >= row.inputRows) return neutral<kFold>();
    const float* cells = slab.from + y * plan.height.tapStep + first;
    // The processor's own prefetching does not follow strips.
    __builtin_prefetch(cells + (kStride + 1) * kLanes);
    const Floats low = hn::MaskedLoadOr(neutral<kFold>(), lowMask, kFloats, cells);
    const Floats high = hn::MaskedLoadOr(neutral<kFold>(), highMask, kFloats, cells + kLanes);
    sawNan = hn::Or(sawNan, hn::IsEitherNaN(low, high));
    const auto tap = [&](int i) HWY_ATTR {
      const auto places = hn::And(hn::Add(lanes, hn::Set(d, i * step)), hn::Set(d, 2 * kLanes - 1));
      return hn::TwoTablesLookupLanes(low, high, hn::IndicesFromVec(kFloats, places));
    };
    Floats total = kStride == 1 ? low : tap(0);
    SD_UNROLL
    for (int i = 1; i < kKernel; ++i) total = fold(total, tap(i));
    return total;
  };
  Floats rows[kKernel];
  SD_UNROLL
  for (int i = kStride; i < kKernel; ++i) rows[i] = nextRow();
  for (int64_t y = firstRow; y < endRow; ++y) {
    SD_UNROLL
    for (int i = 0; i < kKernel; ++i) rows[i] = i + kStride < kKernel ? rows[i + kStride] : nextRow();
    Floats total = rows[0];
    SD_UNROLL
    for (int i = 1; i < kKernel; ++i) total = fold(total, rows[i]);
    float* to = slab.to + y * plan.height.outputStep + column;
    __builtin_prefetch(to + kLanes);
    hn::BlendedStore(finish<kFold>(total, hn::Mul(scales, splat(plan.height.spans[y].scale))), before(columns), kFloats,
                     to);
  }
  return kCareful || hn::AllFalse(kFloats, sawNan);
}

template <Fold kFold, int kKernel, int kStride>
HWY_FLATTEN void poolStrips(const PoolPlan& shared, const float* from, float* to, int64_t begin, int64_t end,
                            float* /*buffer*/) {
  // Long enough to repay a strip's start, and short enough that the next strip finds its cache lines.
  constexpr int64_t kStripRows = 64;
  const PoolPlan plan = shared;  // a copy that the stores cannot alias
  const int64_t length = plan.width.positions * plan.pixel;
  const int64_t width = std::min(kLanes, (2 * kLanes - 1 - (kKernel - 1) * plan.width.tapStep) / kStride + 1);
  forSlabs(plan, from, to, begin, end, kStripRows, [&](const Slab& slab, int64_t firstRow, int64_t endRow) HWY_ATTR {
    for (int64_t column = 0; column < length; column += width) {
      const int64_t columns = std::min(width, length - column);
      if (kFold != Fold::Max ||
          !poolStrip<kFold, kKernel, kStride, false>(plan, slab, firstRow, endRow, column, columns)) {
        poolStrip<kFold, kKernel, kStride, true>(plan, slab, firstRow, endRow, column, columns);
      }
    }
  });
}

template <Fold kFold>
PoolRoutine* stripsFor(int64_t kernel, int64_t stride) {
  if (kernel == 2 && stride == 2) return poolStrips<kFold, 2, 2>;
  if (kernel == 3 && stride == 2) return poolStrips<kFold, 3, 2>;
  if (stride != 1) return nullptr;
  switch (kernel) {
    case 2: return poolStrips<kFold, 2, 1>;
    case 3: return poolStrips<kFold, 3, 1>;
    case 4: return poolStrips<kFold, 4, 1>;
    case 5: return poolStrips<kFold, 5, 1>;
    case 7: return poolStrips<kFold, 7, 1>;
    case 9: return poolStrips<kFold, 9, 1>;
    default: return nullptr;
  }
}
#else
// Masked loads may fault here.
template <Fold>
PoolRoutine* stripsFor(int64_t /*kernel*/, int64_t /*stride*/) {
  return nullptr;
}
#endif

}  // namespace

PoolRoutine* chooseStrips(Fold fold, int64_t kernel, int64_t stride) {
  if (fold == Fold::Max) return stripsFor<Fold::Max>(kernel, stride);
  return fold == Fold::Sum ? stripsFor<Fold::Sum>(kernel, stride) : nullptr;
}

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
PoolRoutine* poolStripsRoutine(Isa isa, Fold fold, int64_t kernel, int64_t stride) {
  return SD_FOR_ISA(isa, chooseStrips)(fold, kernel, stride);
}

}  // namespace sd::cpu
#endif
