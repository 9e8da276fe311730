#include "blas/blocks/kernel.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/blocks/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/blocks/strip-inl.h"
#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::blocks::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<FloatTag> kWords;
using Words = hn::Vec<decltype(kWords)>;
static_assert(kWidth <= kWidestStrip);

void finish(Product<float> product, const float* totals, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kLanes, product.skipColumns(kLanes)) {
    const int64_t lanes = HWY_MIN(kLanes, columns - column);
    const Floats bias = product.epilogue.bias != nullptr ? loadFirst(product.epilogue.bias, lanes) : splat(0);
    for (int64_t row = 0; row < product.rows; ++row) {
      Floats tile[1][1] = {{hn::Add(load(totals + row * kWidth + column), bias)}};
      blas::HWY_NAMESPACE::storeTile<float>(tile, product, lanes, [=](int) { return row; });
    }
  }
}

template <int kBits>
struct Levels {
  static constexpr int kPerWord = 32 / kBits;

  // A level is masked where it lies, which saves a shift, and so comes out a power of two too large. The last one
  // would reach the sign bit, and is shifted.
  static HWY_INLINE Floats raised(Words words, int i) {
    const Words level = i + 1 == kPerWord ? hn::ShiftRight<32 - kBits>(words)
                                          : hn::And(words, hn::Set(kWords, ((1U << kBits) - 1) << (i * kBits)));
    return hn::ConvertTo(kFloats, hn::BitCast(kIntegers, level));
  }
  static constexpr float lowering(int64_t i) {
    return i + 1 == kPerWord ? 1 : 1 / static_cast<float>(1U << (i * kBits));
  }

  // A staged group is its lowered values, and then their sum.
  static void stage(const float* x, int64_t depth, int64_t groups, int64_t groupDepth, float* staged) {
    static constexpr auto kFactors = [] {
      std::array<float, kLanes + kPerWord> factors{};
      for (size_t i = 0; i < factors.size(); ++i) factors[i] = lowering(static_cast<int64_t>(i % kPerWord));
      return factors;
    }();
    for (int64_t group = 0; group < groups; ++group, x += groupDepth, depth -= groupDepth, staged += groupDepth + 1) {
      Floats sum = splat(0);
      for (int64_t i = 0; i < groupDepth; i += kLanes) {
        const Floats values = i < depth ? loadFirst(x + i, HWY_MIN(depth, groupDepth) - i) : splat(0);
        sum = hn::Add(sum, values);
        storeFirst(hn::Mul(values, load(&kFactors[i % kPerWord])), staged + i, groupDepth - i);
      }
      staged[groupDepth] = hn::ReduceSum(kFloats, sum);
    }
  }

  // Each group adds scale (sum of x level - zero sum of x).
  template <int kRows>
  static void multiply(const float* x, int64_t stride, int64_t groups, const Strip& strip, float* results) {
    Floats totals[kRows][kVectors];
    SD_UNROLL for (auto& row : totals) { SD_UNROLL for (Floats& total : row) total = splat(0); }
    const uint32_t* levels = strip.levels;
    for (int64_t group = 0; group < groups; ++group, ++x) {
      prefetchParameters(strip, group);
      const float* const end = x + strip.groupDepth;
      Floats sums[kRows][kVectors];
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats zero = zerosAt(strip, group * kWidth + v * kLanes);
        SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = hn::Mul(zero, splat(-end[r * stride]));
      }
      for (; x != end; x += kPerWord, levels += kWidth) {
        prefetchRow(levels + kWordsAhead);
        Words words[kVectors];
        SD_UNROLL for (int v = 0; v < kVectors; ++v) words[v] = hn::LoadU(kWords, levels + v * kLanes);
        SD_UNROLL for (int i = 0; i < kPerWord; ++i) {
          SD_UNROLL for (int v = 0; v < kVectors; ++v) {
            const Floats level = raised(words[v], i);
            SD_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
                hn::MulAdd(level, splat(x[r * stride + i]), sums[r][v]);
          }
        }
      }
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats scale = load(strip.scales + group * kWidth + v * kLanes);
        SD_UNROLL for (int r = 0; r < kRows; ++r) totals[r][v] = hn::MulAdd(sums[r][v], scale, totals[r][v]);
      }
    }
    SD_UNROLL for (int i = 0; i < kRows * kVectors; ++i)
        store(totals[i / kVectors][i % kVectors], results + i * kLanes);
  }

  static void unpack(const Strip& given, int64_t firstGroup, int64_t groups, float* panel) {
    const Strip strip = given;  // a copy, which the stores cannot alias
    const uint32_t* levels = strip.levels + firstGroup * strip.groupDepth / kPerWord * kWidth;
    for (int64_t group = firstGroup; group < firstGroup + groups; ++group) {
      prefetchParameters(strip, group);
      Floats zeros[kVectors];
      Floats scales[kVectors];
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        zeros[v] = zerosAt(strip, group * kWidth + v * kLanes);
        scales[v] = load(strip.scales + group * kWidth + v * kLanes);
      }
      for (int64_t done = 0; done < strip.groupDepth; done += kPerWord, levels += kWidth, panel += kPerWord * kWidth) {
        SD_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Words words = hn::LoadU(kWords, levels + v * kLanes);
          SD_UNROLL for (int i = 0; i < kPerWord; ++i) {
            const Floats steps = hn::MulSub(raised(words, i), splat(lowering(i)), zeros[v]);
            store(hn::Mul(steps, scales[v]), panel + i * kWidth + v * kLanes);
          }
        }
      }
    }
  }

  static constexpr Kernel kKernel{
      kWidth,
      kStreamRows,
      {stage, {multiply<1>, multiply<2>, multiply<HWY_MIN(3, kStreamRows)>, multiply<kStreamRows>}, 1, 1},
      finish,
      unpack};
};

}  // namespace

const Kernel& kernelFor(int64_t bits) { return bits == 4 ? Levels<4>::kKernel : Levels<8>::kKernel; }

}  // namespace sd::blas::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas::blocks {

const Kernel& kernel(Isa isa, int64_t bits) { return SD_FOR_ISA(isa, kernelFor)(bits); }

}  // namespace sd::blas::blocks
#endif
