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

#if HWY_TARGET != HWY_SCALAR
using FloatMask = hn::Mask<FloatTag>;

// The lanes of a vector from position `first` on that lie in a row.
HWY_INLINE FloatMask lanesWithin(int64_t first, int64_t length) {
  const auto before = [](int64_t lane) HWY_ATTR { return hn::FirstN(kFloats, std::clamp<int64_t>(lane, 0, kLanes)); };
  return hn::AndNot(before(-first), before(length - first));
}

#if HWY_TARGET <= HWY_AVX3
// Folds each input row of a strip along the width. Taps are shuffled out of two vectors, whose masks stand in for the
// padding and keep the loads inside the row.
template <Fold kFold, int kKernel, int kStride>
class StripReader {
 public:
  static int64_t width(const PoolPlan& plan) {
    return std::min(kLanes, (2 * kLanes - 1 - (kKernel - 1) * plan.width.tapStep) / kStride + 1);
  }

  HWY_INLINE StripReader(const PoolPlan& plan, const float* image, int64_t first)
      : top_(image + first),
        rowStep_(plan.height.tapStep),
        tapStep_(static_cast<int32_t>(plan.width.tapStep)),
        lowMask_(lanesWithin(first, plan.separable.inputLength)),
        highMask_(lanesWithin(first + kLanes, plan.separable.inputLength)) {}

  template <typename Join>
  HWY_INLINE Floats foldRow(int64_t y, const Join& fold, FloatMask& sawNan) const {
    const float* cells = top_ + y * rowStep_;
    // The processor's own prefetching does not follow strips.
    __builtin_prefetch(cells + (kStride + 1) * kLanes);
    const Floats low = hn::MaskedLoadOr(neutral<kFold>(), lowMask_, kFloats, cells);
    const Floats high = hn::MaskedLoadOr(neutral<kFold>(), highMask_, kFloats, cells + kLanes);
    sawNan = hn::Or(sawNan, hn::IsEitherNaN(low, high));
    const hn::RebindToSigned<FloatTag> d;
    const auto lanes = hn::Mul(hn::Iota(d, 0), hn::Set(d, kStride));
    const auto tap = [&](int i) HWY_ATTR {
      const auto places = hn::And(hn::Add(lanes, hn::Set(d, i * tapStep_)), hn::Set(d, 2 * kLanes - 1));
      return hn::TwoTablesLookupLanes(low, high, hn::IndicesFromVec(kFloats, places));
    };
    Floats total = kStride == 1 ? low : tap(0);
    SD_UNROLL
    for (int i = 1; i < kKernel; ++i) total = fold(total, tap(i));
    return total;
  }

 private:
  const float* top_;
  int64_t rowStep_;
  int32_t tapStep_;
  FloatMask lowMask_;
  FloatMask highMask_;
};
#else
// The same where shuffles are dear and masked loads may fault: each tap is a load. At an edge, the loads run into the
// neighbouring row and are masked afterwards, or read a copy if there is no such row.
template <Fold kFold, int kKernel, int kStride>
class StripReader {
 public:
  static int64_t width(const PoolPlan& /*plan*/) { return kLanes; }

  HWY_INLINE StripReader(const PoolPlan& plan, const float* image, int64_t first)
      : image_(image),
        first_(first),
        length_(plan.separable.inputLength),
        rowStep_(plan.height.tapStep),
        tapStep_(plan.width.tapStep),
        reach_(kStride * kLanes + (kKernel - 1) * tapStep_),
        readable_(rowStep_ == length_ ? plan.separable.inputRows * length_ : 0),
        atEdge_(first < 0 || first + reach_ > length_) {
    for (int i = 0; i < kStride * kKernel; ++i) {
      masks_[i] = lanesWithin(first + i / kKernel * kLanes + i % kKernel * tapStep_, length_);
    }
  }

  template <typename Join>
  HWY_INLINE Floats foldRow(int64_t y, const Join& fold, FloatMask& sawNan) const {
    const int64_t start = y * rowStep_ + first_;
    if (!atEdge_) return foldTaps<false>(image_ + start, fold, sawNan);
    float copy[(kStride + 1) * kLanes];
    const bool readable = start >= 0 && start + reach_ <= readable_;
    if (!readable) copyCells(image_ + y * rowStep_, first_, length_, copy);
    return foldTaps<true>(readable ? image_ + start : copy, fold, sawNan);
  }

 private:
  static HWY_NOINLINE void copyCells(const float* row, int64_t first, int64_t length, float* to) {
    for (int64_t i = 0; i < (kStride + 1) * kLanes; ++i) to[i] = row[std::clamp<int64_t>(first + i, 0, length - 1)];
  }

  template <bool kMasked, typename Join>
  HWY_INLINE Floats foldTaps(const float* cells, const Join& fold, FloatMask& sawNan) const {
    Floats totals[kStride];
    SD_UNROLL
    for (int part = 0; part < kStride; ++part) {
      const auto tap = [&](int i) HWY_ATTR {
        const Floats x = load(cells + part * kLanes + i * tapStep_);
        return kMasked ? hn::IfThenElse(masks_[part * kKernel + i], x, neutral<kFold>()) : x;
      };
      // The first and the last tap cover every cell.
      sawNan = hn::Or(sawNan, hn::IsEitherNaN(tap(0), tap(kKernel - 1)));
      totals[part] = tap(0);
      SD_UNROLL
      for (int i = 1; i < kKernel; ++i) totals[part] = fold(totals[part], tap(i));
    }
    return kStride == 1 ? totals[0] : hn::ConcatEven(kFloats, totals[kStride - 1], totals[0]);
  }

  const float* image_;
  int64_t first_;
  int64_t length_;
  int64_t rowStep_;
  int64_t tapStep_;
  int64_t reach_;
  int64_t readable_;
  bool atEdge_;
  FloatMask masks_[kStride * kKernel];
};
#endif

// Walks down one strip of output columns, with the folds of the last kKernel input rows in registers. Passing NaN on
// doubles the time of a maximum, so unless it is kCareful this only looks for NaN, and returns whether the results are
// right.
template <Fold kFold, int kKernel, int kStride, bool kCareful>
HWY_INLINE bool poolStrip(const PoolPlan& plan, const Slab& slab, int64_t firstRow, int64_t endRow, int64_t column,
                          int64_t columns) {
  const PoolPlan::Separable& row = plan.separable;
  const auto fold = [](Floats a, Floats b) HWY_ATTR { return kCareful ? foldIn<kFold>(a, b) : hn::Max(a, b); };
  const StripReader<kFold, kKernel, kStride> reader(plan, slab.from,
                                                    column * kStride + row.windowStart - row.inputStart);
  const Floats scales = kFold == Fold::Sum ? loadFirst(row.scales + column, columns) : splat(1);

  FloatMask sawNan = hn::MaskFalse(kFloats);
  int64_t source = firstRow * kStride - row.rowsAbove;
  const auto nextRow = [&]() HWY_ATTR {
    const int64_t y = source++;
    return y < 0 || y >= row.inputRows ? neutral<kFold>() : reader.foldRow(y, fold, sawNan);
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
    total = finish<kFold>(total, hn::Mul(scales, splat(plan.height.spans[y].scale)));
    HWY_TARGET <= HWY_AVX3 ? hn::StoreN(total, kFloats, to, columns) : storeFirst(total, to, columns);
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
  const int64_t width = StripReader<kFold, kKernel, kStride>::width(plan);
  forSlabs(plan, from, to, begin, end, kStripRows, [&](const Slab& slab, int64_t firstRow, int64_t endRow) HWY_ATTR {
    for (int64_t next = 0; next < length; next += width) {
      // Without masked stores, it is cheaper for the last strip to overlap the one before.
      const int64_t column = HWY_TARGET > HWY_AVX3 && next > 0 ? std::min(next, length - width) : next;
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
  if constexpr (kLanes >= 16) {
    if (kernel == 11) return poolStrips<kFold, 11, 1>;
    if (kernel == 13) return poolStrips<kFold, 13, 1>;
  }
  if constexpr (kLanes >= 8) {
    if (kernel == 7) return poolStrips<kFold, 7, 1>;
    if (kernel == 9) return poolStrips<kFold, 9, 1>;
  }
  switch (kernel) {
    case 2: return poolStrips<kFold, 2, 1>;
    case 3: return poolStrips<kFold, 3, 1>;
    case 4: return poolStrips<kFold, 4, 1>;
    case 5: return poolStrips<kFold, 5, 1>;
    default: return nullptr;
  }
}
#else
template <Fold>
PoolRoutine* stripsFor(int64_t /*kernel*/, int64_t /*stride*/) {
  return nullptr;
}
#endif

}  // namespace

PoolRoutine* chooseStrips(Fold fold, const PoolPlan& plan) {
  constexpr int64_t kLongRow = 64;
  const int64_t kernel = plan.separable.kernel;
  const int64_t stride = plan.separable.stride;
  if ((kernel - 1) * plan.pixel > kLanes) return nullptr;
  // Small windows wait for memory, and strips narrower than a cache line read long rows more slowly than whole rows do.
  if (kLanes < 16 && kernel <= 3 && plan.separable.inputLength > kLongRow) return nullptr;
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
PoolRoutine* poolStripsRoutine(Isa isa, Fold fold, const PoolPlan& plan) {
  return SD_FOR_ISA(isa, chooseStrips)(fold, plan);
}

}  // namespace sd::cpu
#endif
