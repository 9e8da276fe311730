#include "blas/cross/kernel.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "array/memory.h"
#include "array/shape.h"
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/cross/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX3
using namespace sd::simd::HWY_NAMESPACE;
namespace {

constexpr int kTileVectors = CrossKernel::kTileVectors;
constexpr int kMostRows = 8;
// What is left after two rows of the panel, two broadcasts and two terms.
constexpr int rowsFor(int64_t vectors) { return vectors == 3 ? 6 : kMostRows; }

// The weights are scaled to the usual size of activations, so that most rows can be read as they are.
constexpr float kTypicalSize = 0.5F;
// A row this much larger or smaller doubles the rounding error; past that, it is copied and scaled.
constexpr float kLargestMismatch = 4;
// What counts as far below the typical size.
constexpr float kSmallWeight = kTypicalSize / 64;
constexpr float kSmallValue = kTypicalSize / 16;

// The depth goes in groups of four: x and y, which are crossed with the weights u and v, and two plain products. Every
// second group holds -u and -v and is subtracted. That gives the same x u + y v, but the x y terms of inputs that are
// all positive then cancel instead of swelling the sums. What is left after the last pair of groups is summed plainly.
constexpr int64_t kGroup = 4;
constexpr int64_t kStep = 2 * kGroup;
alignas(64) constexpr float kPairSigns[kLanes] = {1, 0, 0, 0, -1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0};

HWY_INLINE Floats nearestPowerOfTwo(Floats x) {
  return hn::And(hn::Mul(x, splat(1.41421356F)), splat(std::numeric_limits<float>::infinity()));
}

int64_t prepareColumns(float* weights, int64_t stride, int64_t depth, float* starts, float* factors) {
  Floats total = hn::Zero(kFloats);
  for (int64_t k = 0; k < depth; ++k) total = hn::Add(total, hn::Abs(load(weights + k * stride)));
  const Floats size = hn::Mul(total, splat(1 / (kTypicalSize * static_cast<float>(depth))));
  const auto finite = hn::Lt(size, splat(1e30F));
  const auto zero = hn::Eq(total, hn::Zero(kFloats));
  const Floats factor = hn::IfThenElse(finite, nearestPowerOfTwo(hn::Max(size, splat(1e-36F))), splat(1));
  const Floats scale = hn::Div(splat(1), factor);
  Floats start = hn::Zero(kFloats);
  Floats small = hn::Zero(kFloats);
  Floats before = hn::Zero(kFloats);
  for (int64_t k = 0; k < depth; ++k) {
    const int64_t place = k < depth / kStep * kStep ? k % kStep : -1;
    const Floats weight = hn::Mul(load(weights + k * stride), scale);
    store(place == kGroup || place == kGroup + 1 ? hn::Neg(weight) : weight, weights + k * stride);
    if (place == 1) start = hn::NegMulAdd(before, weight, start);
    if (place == kGroup + 1) start = hn::MulAdd(before, weight, start);
    small = hn::MaskedAddOr(small, hn::Lt(hn::Abs(weight), splat(kSmallWeight)), small, splat(1));
    before = weight;
  }
  store(start, starts);
  // A factor of zero keeps an empty column exact.
  store(hn::IfThenZeroElse(zero, factor), factors);
  if (!hn::AllTrue(kFloats, finite)) return depth;
  return static_cast<int64_t>(hn::ReduceMax(kFloats, hn::IfThenZeroElse(zero, small)));
}

int64_t preparePanel(float* weights, int64_t stride, int64_t depth, float* starts, float* factors) {
  int64_t small = 0;
  for (int64_t i = 0; i < stride; i += kLanes) {
    small = std::max(small, prepareColumns(weights + i, stride, depth, starts + i, factors + i));
  }
  return small;
}

struct RowSums {
  float meanSquare;
  float excess;
  int64_t large;
};

RowSums sumRow(const float* row, const int64_t* offsets, int64_t depth) {
  Floats squares[2] = {};
  Floats pairs[2] = {};
  Floats large[2] = {};
  const auto add = [&](int i, Floats values, Floats paired) HWY_ATTR {
    squares[i] = hn::MulAdd(values, values, squares[i]);
    pairs[i] = hn::MulAdd(values, hn::DupOdd(paired), pairs[i]);
    large[i] = hn::MaskedAddOr(large[i], hn::Ge(hn::Abs(values), splat(kSmallValue)), large[i], splat(1));
  };
  int64_t k = 0;
  for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
    SD_UNROLL for (int i = 0; i < 2; ++i) {
      const Floats values = load(row + offsets[k + i * kLanes]);
      add(i, values, values);
    }
  }
  for (; k < depth; k += kLanes)
    add(0, loadFirst(row + offsets[k], depth - k), loadFirst(row + offsets[k], (depth - k) / kStep * kStep));
  return {hn::ReduceSum(kFloats, hn::Add(squares[0], squares[1])) / static_cast<float>(depth),
          hn::ReduceSum(kFloats, hn::Mul(hn::Add(pairs[0], pairs[1]), load(kPairSigns))),
          static_cast<int64_t>(hn::ReduceSum(kFloats, hn::Add(large[0], large[1])))};
}

int64_t prepareRow(CrossRow& row, const Product<float>& product, float* spare) {
  const int64_t depth = product.depth;
  const int64_t* offsets = depthOffsetsOf(product);
  RowSums sums = sumRow(row.values, offsets, depth);
  const float squaredRatio = sums.meanSquare / (kTypicalSize * kTypicalSize);
  if (squaredRatio < 1e-28F) return 0;
  if (!(squaredRatio <= kLargestMismatch * kLargestMismatch &&
        squaredRatio >= 1 / (kLargestMismatch * kLargestMismatch))) {
    // Halving the exponent gives the power of two nearest to the root. Rows too large for that are scaled all the same,
    // or the enlarged weights could make them overflow.
    const bool scalable = squaredRatio < 1e30F;
    row.factor = scalable ? std::bit_cast<float>(((std::bit_cast<uint32_t>(squaredRatio) >> 24) + 64) << 23) : 0x1p32F;
    const Floats scale = splat(1 / row.factor);
    for (int64_t k = 0; k < depth; k += kLanes)
      store(hn::Mul(loadFirst(row.values + offsets[k], depth - k), scale), spare + k);
    row.values = spare;
    if (!scalable) return 0;
    sums = sumRow(spare, kContiguousDepth.data(), depth);
  }
  row.excess = sums.excess;
  return sums.large;
}

struct Prefetcher {
  uintptr_t next;
  int64_t linesPerGroup;
  int64_t step;

  HWY_INLINE void fetch() {
    const uintptr_t last = next + linesPerGroup * step;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    } while ((next += step) != last);
  }
};

template <int kRows, int kVectors>
HWY_INLINE void finishTile(Floats (&sums)[kRows][kVectors], const CrossRow* rows, const Product<float>& product,
                           const CrossPanel& panel) {
  const int64_t columns = panel.weights.columns;
  const auto lanesOf = [=](int v) { return v + 1 < kVectors ? kLanes : columns - v * kLanes; };
  const Epilogue<float>& epilogue = product.epilogue;
  SD_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Floats factors = hn::Mul(load(panel.factors + v * kLanes), splat(epilogue.alpha));
    const Floats bias =
        epilogue.bias != nullptr ? loadFirst(epilogue.bias + v * kLanes, lanesOf(v)) : hn::Zero(kFloats);
    SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
        hn::MulAdd(sums[r][v], hn::Mul(factors, splat(rows[r].factor)), bias);
  }
  storeTile(sums, product, columns, [=](int r) { return int64_t{rows[r].index}; });
}

template <int kRows, int kVectors, bool kCrossed>
void multiplyTiles(std::span<const CrossRow> allRows, const Product<float>& product, const CrossPanel& panel,
                   Prefetcher& shared) {
  Prefetcher prefetcher = shared;
  const int64_t depth = product.depth;
  const int64_t* const offsets = depthOffsetsOf(product);
  for (const CrossRow* rows = allRows.data(); rows != allRows.data() + allRows.size(); rows += kRows) {
    const float* a[kRows];
    Floats sums[kRows][kVectors];
    SD_UNROLL for (int r = 0; r < kRows; ++r) {
      a[r] = rows[r].values;
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kCrossed ? hn::Sub(load(panel.starts + v * kLanes), splat(rows[r].excess)) : hn::Zero(kFloats);
      }
    }
    const float* b = panel.weights.data;
    const auto accumulate = [](bool negated, Floats x, Floats y, Floats& sum)
                                HWY_ATTR { sum = negated ? hn::NegMulAdd(x, y, sum) : hn::MulAdd(x, y, sum); };
    const auto addPlain = [&](int64_t k, bool negated) HWY_ATTR __attribute__((always_inline)) {
      Floats weights[kVectors];
      SD_UNROLL for (int v = 0; v < kVectors; ++v, b += kLanes) weights[v] = load(b);
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        SD_UNROLL for (int v = 0; v < kVectors; ++v) accumulate(negated, splat(a[r][k]), weights[v], sums[r][v]);
      }
    };
    const auto addCrossed = [&](int64_t k, bool negated) HWY_ATTR __attribute__((always_inline)) {
      Floats weights[2][kVectors];
      SD_UNROLL for (int i = 0; i < 2 * kVectors; ++i, b += kLanes) weights[i / kVectors][i % kVectors] = load(b);
      SD_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats x = splat(a[r][k]);
        const Floats y = splat(a[r][k + 1]);
        SD_UNROLL for (int v = 0; v < kVectors; ++v)
            accumulate(negated, hn::Add(x, weights[1][v]), hn::Add(y, weights[0][v]), sums[r][v]);
      }
    };
    int64_t k = 0;
    for (const int64_t end = depth / kStep * kStep; k < end;) {
      int64_t at = offsets[k];
      k += kStep;
      SD_UNROLL for (int negated = 0; negated < 2; ++negated, at += kGroup) {
        prefetcher.fetch();
        if constexpr (kCrossed) {
          addCrossed(at, negated != 0);
        } else {
          SD_UNROLL for (int i = 0; i < 2; ++i) addPlain(at + i, negated != 0);
        }
        SD_UNROLL for (int i = 2; i < kGroup; ++i) addPlain(at + i, false);
      }
    }
    for (; k < depth; ++k) addPlain(offsets[k], false);
    finishTile(sums, rows, product, panel);
  }
  shared = prefetcher;
}

template <bool kCrossed, int... kIndex>
constexpr auto tileKernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiplyTiles<HWY_MIN(kIndex % kMostRows + 1, rowsFor(kIndex / kMostRows + 1)),
                                  kIndex / kMostRows + 1, kCrossed>...};
}

void multiply(std::span<const CrossRow> rows, bool crossed, const Product<float>& product, const CrossPanel& panel,
              Prefetch prefetch) {
  using Indices = std::make_integer_sequence<int, kMostRows * kTileVectors>;
  static constexpr std::array kKernels{tileKernels<false>(Indices()), tileKernels<true>(Indices())};
  const int64_t vectors = ceilDiv(panel.weights.columns, kLanes);
  const auto* kernels = &kKernels[crossed ? 1 : 0][(vectors - 1) * kMostRows];
  const int64_t tiles = ceilDiv(std::ssize(rows), rowsFor(vectors));
  const int64_t shortRows = std::ssize(rows) / tiles;
  const int64_t tallEnd = (std::ssize(rows) - shortRows * tiles) * (shortRows + 1);
  const int64_t groups = tiles * (product.depth / kGroup) + 1;
  const int64_t lines = std::clamp<int64_t>(ceilDiv(prefetch.bytes, groups * kCacheLineBytes), 1, kGroup * vectors);
  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(prefetch.bytes == 0 ? panel.weights.data : prefetch.start), lines,
                        std::clamp<int64_t>(ceilDiv(prefetch.bytes, groups * lines), 1, kCacheLineBytes)};
  if (tallEnd > 0) kernels[shortRows](rows.first(tallEnd), product, panel, prefetcher);
  kernels[shortRows - 1](rows.subspan(tallEnd), product, panel, prefetcher);
}

}  // namespace

const CrossKernel* crossKernelTable() {
  static constexpr CrossKernel kTable{preparePanel, prepareRow, multiply};
  return &kTable;
}
#else
const CrossKernel* crossKernelTable() { return nullptr; }
#endif
}  // namespace sd::blas::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas {

const CrossKernel* crossKernel(Isa isa) { return SD_FOR_ISA(isa, crossKernelTable)(); }

}  // namespace sd::blas
#endif
