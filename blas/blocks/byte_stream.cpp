// Streams levels past rows that are rounded to i8. A staged group is its bytes, their sum and their scale.
#define SD_USE_VNNI
#include "blas/blocks/kernel.h"
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "blas/blocks/byte_stream.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/blocks/strip-inl.h"
#include "blas/int8/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::blocks::HWY_NAMESPACE {
namespace {
namespace int8 = blas::int8::HWY_NAMESPACE;
using int8::Words;

// The low halves of a word's bytes are its even levels, so the even ones of each 8 values go first.
HWY_INLINE void separateEvens(int8_t* bytes, int64_t count) {
  const auto swapped = [](uint64_t bits, uint64_t mask, int distance) {
    const uint64_t difference = (bits ^ bits >> distance) & mask;
    return bits ^ difference ^ difference << distance;
  };
  for (int64_t i = 0; i < count; i += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, bytes + i, sizeof(eight));
    eight = swapped(swapped(eight, 0x0000ff000000ff00, 8), 0x00000000ffff0000, 16);
    std::memcpy(bytes + i, &eight, sizeof(eight));
  }
}

template <int kBits>
struct ByteStream {
  static constexpr int kParts = 8 / kBits;

  static void stage(const float* x, int64_t depth, int64_t groups, int64_t groupDepth, float* staged) {
    constexpr hn::Rebind<int8_t, FloatTag> kBytes;
    for (int64_t group = 0; group < groups; ++group, x += groupDepth, depth -= groupDepth) {
      const auto valuesAt = [&](int64_t i) HWY_ATTR {
        return i < depth ? loadFirst(x + i, HWY_MIN(depth, groupDepth) - i) : splat(0);
      };
      // As integers, magnitudes keep their order, and NaN is the largest.
      Words magnitudes = hn::Zero(kIntegers);
      for (int64_t i = 0; i < groupDepth; i += kLanes) {
        magnitudes = hn::Max(magnitudes, hn::BitCast(kIntegers, hn::Abs(valuesAt(i))));
      }
      const auto largest = hwy::BitCastScalar<float>(hn::ReduceMax(kIntegers, magnitudes));
      const Floats factor = splat(largest > 1e-30F ? 127 / largest : 0);
      auto* bytes = reinterpret_cast<int8_t*>(staged);
      Words sum = hn::Zero(kIntegers);
      for (int64_t i = 0; i < groupDepth; i += kLanes) {
        const Words levels = hn::NearestInt(hn::Mul(valuesAt(i), factor));
        sum = hn::Add(sum, levels);
        hn::StoreN(hn::DemoteTo(kBytes, levels), kBytes, bytes + i, groupDepth - i);
      }
      if constexpr (kBits == 4) separateEvens(bytes, groupDepth);
      staged += groupDepth / 4;
      *staged++ = static_cast<float>(hn::ReduceSum(kIntegers, sum));
      *staged++ = largest / 127;
    }
  }

  template <int kRows>
  static void multiply(const float* x, int64_t stride, int64_t groups, const Strip& given, float* totals) {
    const Strip strip = given;  // a copy, which the stores cannot alias
    SD_UNROLL for (int i = 0; i < kRows * kVectors; ++i) store(splat(0), totals + i * kLanes);
    const auto* levels = reinterpret_cast<const int32_t*>(strip.levels);
    for (int64_t group = 0; group < groups; ++group, x += 2) {
      prefetchParameters(strip, group);
      Words sums[kRows][kVectors];
      SD_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kIntegers);
      const float* const end = x + strip.groupDepth / 4;
      do {
        prefetchRow(levels + kWordsAhead);
        SD_UNROLL for (int part = 0; part < kParts; ++part, ++x) {
          Words weights[kVectors];
          SD_UNROLL for (int v = 0; v < kVectors; ++v) {
            const Words words = hn::LoadU(kIntegers, levels + v * kLanes);
            weights[v] =
                kBits == 8 ? words : hn::And(part == 0 ? words : hn::ShiftRight<4>(words), int8::everyByte(15));
          }
          SD_UNROLL for (int r = 0; r < kRows; ++r) {
            const Words four = int8::broadcastWord(reinterpret_cast<const uint8_t*>(x + r * stride));
            SD_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = int8::dot(sums[r][v], weights[v], four);
          }
        }
        levels += kWidth;
      } while (x != end);
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Floats zero = zerosAt(strip, group * kWidth + v * kLanes);
        const Floats scale = load(strip.scales + group * kWidth + v * kLanes);
        SD_UNROLL for (int r = 0; r < kRows; ++r) {
          float* total = totals + r * kWidth + v * kLanes;
          const Floats steps = hn::NegMulAdd(zero, splat(x[r * stride]), hn::ConvertTo(kFloats, sums[r][v]));
          store(hn::MulAdd(steps, hn::Mul(scale, splat(x[r * stride + 1])), load(total)), total);
        }
      }
    }
  }

  static constexpr Stream kStream{
      stage, {multiply<1>, multiply<2>, multiply<HWY_MIN(3, kStreamRows)>, multiply<kStreamRows>}, 4, 2};
};

}  // namespace

const Stream& byteStreamFor(int64_t bits) { return bits == 4 ? ByteStream<4>::kStream : ByteStream<8>::kStream; }

}  // namespace sd::blas::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::blas::blocks {

const Stream& byteStream(Isa isa, int64_t bits) { return SD_FOR_ISA(isa, byteStreamFor)(bits); }

}  // namespace sd::blas::blocks
#endif
