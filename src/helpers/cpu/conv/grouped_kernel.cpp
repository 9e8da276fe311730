// Groups of channels that fit in a vector. Input lane i meets the weight for output lane i ^ d in the d-th of a group's
// sums, so the arithmetic needs no broadcasts and fills every lane; the sums are put in order once, at the end.
#include <array>
#include <utility>

#include "helpers/cpu/conv/depthwise_kernel.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/conv/grouped_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
namespace {

constexpr int kMostPixels = 6;
constexpr int kDiagonals = kRegisters / 8;
alignas(64) constexpr float kPadding[kLanes] = {};

// With kInside, no window reaches past the sides of the image.
template <int kPixels, bool kInside>
void multiplyTile(const DepthwiseBand& band, int64_t y, int64_t x, int64_t channel) {
  const ops::WindowAxis width = *band.width;
  const int64_t inputStride = band.inputStride;
  const hn::RebindToSigned<FloatTag> integers;
  blas::Product<float> result{
      .c = band.rows[y].output + x * band.outputStride, .cStride = band.outputStride, .epilogue = band.epilogue};
  result.skipColumns(channel);
  Floats totals[kPixels][1];
  SD_UNROLL for (int p = 0; p < kPixels; ++p) totals[p][0] =
      result.epilogue.bias != nullptr ? load(result.epilogue.bias) : hn::Zero(kFloats);
  for (int32_t first = 0; first < band.groupSize; first += kDiagonals) {
    Floats sums[kPixels][kDiagonals];
    SD_UNROLL for (int i = 0; i < kPixels * kDiagonals; ++i) sums[i / kDiagonals][i % kDiagonals] = hn::Zero(kFloats);
    for (const DepthwiseBand::Source& source : band.rows[y].sources) {
      const float* tapWeights = source.weights + channel * band.groupSize + first * kLanes;
      for (int64_t tap = 0; tap < width.kernel; ++tap, tapWeights += band.weightStride) {
        Floats weights[kDiagonals];
        SD_UNROLL for (int d = 0; d < kDiagonals; ++d) weights[d] = load(tapWeights + d * kLanes);
        int64_t position = width.source(x, tap);
        const float* in = source.pixels + position * inputStride + channel;
        SD_UNROLL for (int p = 0; p < kPixels; ++p, position += width.stride, in += width.stride * inputStride) {
          const Floats value =
              load(kInside || static_cast<uint64_t>(position) < static_cast<uint64_t>(width.input) ? in : kPadding);
          SD_UNROLL for (int d = 0; d < kDiagonals; ++d) sums[p][d] = hn::MulAdd(value, weights[d], sums[p][d]);
        }
      }
    }
    SD_UNROLL for (int d = 0; d < kDiagonals; ++d) {
      const auto order = hn::IndicesFromVec(kFloats, hn::Xor(hn::Iota(integers, 0), hn::Set(integers, first + d)));
      SD_UNROLL for (int p = 0; p < kPixels; ++p) totals[p][0] =
          hn::Add(totals[p][0], hn::TableLookupLanes(sums[p][d], order));
    }
  }
  if (result.epilogue.addend != nullptr)
    result.epilogue.addend += (y * width.output + x) * result.epilogue.addendRowStride;
  blas::HWY_NAMESPACE::storeTile(totals, result, kLanes, [](int p) { return p; });
}

template <int... kIndex>
constexpr auto tileKernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiplyTile<kIndex / 2 + 1, kIndex % 2 == 1>...};
}

}  // namespace

void groupedBand(const DepthwiseBand& band) {
  static constexpr auto kKernels = tileKernels(std::make_integer_sequence<int, 2 * kMostPixels>());
  const int64_t width = band.width->output;
  const int64_t tiles = (width + kMostPixels - 1) / kMostPixels;
  for (int64_t y = 0; y < std::ssize(band.rows); ++y) {
    for (int64_t tile = 0, x = 0; tile < tiles; ++tile) {
      const int64_t pixels = (width - x) / (tiles - tile);
      const bool inside = band.width->source(x, 0) >= 0 &&
                          band.width->source(x + pixels - 1, band.width->kernel - 1) < band.width->input;
      const auto kernel = kKernels[2 * (pixels - 1) + (inside ? 1 : 0)];
      for (int64_t channel = 0; channel < band.channels; channel += kLanes) kernel(band, y, x, channel);
      x += pixels;
    }
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

DepthwiseKernel* groupedKernel(Isa isa) { return SD_FOR_ISA(isa, groupedBand); }

}  // namespace sd::cpu
#endif
