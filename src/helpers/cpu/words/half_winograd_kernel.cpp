#include "helpers/cpu/words/half_winograd_kernel.h"

#define SD_USE_VNNI
#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/words/half_winograd_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/words/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace blas::words::HWY_NAMESPACE;
namespace {

constexpr int kSide = HalfWinogradKernel::kSide;
constexpr int kPoints = HalfWinogradKernel::kPoints;

HWY_INLINE void spread(Floats* d, int step) {
  const Floats one = d[step];
  const Floats two = d[2 * step];
  d[0] = hn::Sub(d[0], two);
  d[step] = hn::Add(one, two);
  d[2 * step] = hn::Sub(two, one);
  d[3 * step] = hn::Sub(one, d[3 * step]);
}

template <bool kHalves>
HWY_INLINE void transformVector(const std::byte* const (&cells)[kPoints], int64_t channel, int64_t count, std::byte* to,
                                int64_t pointStride) {
  Floats d[kPoints];
  SD_UNROLL for (int p = 0; p < kPoints; ++p) {
    d[p] = kHalves ? hn::PromoteTo(kFloats, loadUpTo(kHalfLanes, cells[p] + 2 * channel, count))
                   : loadUpTo(kFloats, cells[p] + 4 * channel, count);
  }
  SD_UNROLL for (int i = 0; i < kSide; ++i) spread(d + i * kSide, 1);
  SD_UNROLL for (int i = 0; i < kSide; ++i) spread(d + i, kSide);
  SD_UNROLL for (int p = 0; p < kPoints; ++p) storeUpTo(toHalves(d[p]), kHalfLanes, to + p * pointStride, kLanes);
}

template <bool kHalves>
HWY_INLINE void transformCells(const std::byte* const (&cells)[kPoints], int64_t channels, std::byte* to,
                               int64_t pointStride) {
  int64_t i = 0;
  for (; i + kLanes <= channels; i += kLanes) transformVector<kHalves>(cells, i, kLanes, to + 2 * i, pointStride);
  if (i < channels) transformVector<kHalves>(cells, i, channels - i, to + 2 * i, pointStride);
  for (int p = 0; kLanes == 1 && channels % 2 != 0 && p < kPoints; ++p)
    std::memset(to + p * pointStride + 2 * channels, 0, 2);
}

void transformInput(const std::byte* const (&cells)[kPoints], DataType type, int64_t channels, std::byte* to,
                    int64_t pointStride) {
  if (type == DataType::BFLOAT16) return transformCells<true>(cells, channels, to, pointStride);
  transformCells<false>(cells, channels, to, pointStride);
}

void transformOutput(const float* products, int64_t pointStride, int64_t tiles, int64_t width, float* to) {
  for (int64_t tile = 0; tile < tiles; ++tile, products += width, to += 2 * width) {
    for (int64_t i = 0; i < width; i += kLanes) {
      Floats rows[kSide][2];
      const float* from = products + i;
      SD_UNROLL for (int y = 0; y < kSide; ++y) {
        Floats m[kSide];
        SD_UNROLL for (int x = 0; x < kSide; ++x) m[x] = load(from + (y * kSide + x) * pointStride);
        rows[y][0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
        rows[y][1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
      }
      SD_UNROLL for (int x = 0; x < 2; ++x) {
        store(hn::Add(hn::Add(rows[0][x], rows[1][x]), rows[2][x]), to + x * width + i);
        store(hn::Sub(hn::Sub(rows[1][x], rows[2][x]), rows[3][x]), to + (2 * tiles + x) * width + i);
      }
    }
  }
}

}  // namespace

const HalfWinogradKernel& halfWinogradRoutines() {
  static constexpr HalfWinogradKernel kKernel{transformInput, transformOutput};
  return kKernel;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

const HalfWinogradKernel& halfWinogradKernel(Isa isa) { return SD_FOR_ISA(isa, halfWinogradRoutines)(); }

}  // namespace sd::cpu
#endif
