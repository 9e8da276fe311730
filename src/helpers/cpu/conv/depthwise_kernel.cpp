#include "helpers/cpu/conv/depthwise_kernel.h"

#include <array>
#include <utility>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/conv/depthwise_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/store_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
namespace {

constexpr int kMaxPixels = 8;
alignas(64) constexpr float kPadding[kLanes] = {};

// The activations of mobile networks are applied in registers. The others are left to a pass over the output.
constexpr bool isAppliedInRegisters(Activation::Kind kind) {
  using enum Activation::Kind;
  return kind == None || kind == Clamp || kind == Swish || kind == HardSwish;
}

template <int kPixels>
HWY_INLINE void storeActivated(const Activation& activation, Floats (&sums)[kPixels], float* out, int64_t stride,
                               int64_t lanes) {
  const Floats alpha = splat(activation.alpha);
  const Floats beta = splat(activation.beta);
  if (activation.kind == Activation::Kind::Clamp) {
    SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = clamp(sums[p], alpha, beta);
  } else if (activation.kind == Activation::Kind::HardSwish) {
    SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = hn::Mul(sums[p], hardSigmoid(sums[p], alpha, beta));
  } else if (activation.kind == Activation::Kind::Swish) {
    SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = swish(sums[p]);
  }
  SD_UNROLL for (int p = 0; p < kPixels; ++p, out += stride) storeFirst(sums[p], out, lanes);
}

// Runs tiles of kPixels outputs over [x, end). Each input is loaded once per row and meets every tap that covers it.
// Going down the band before moving on finds the rows that windows share in L1, however wide the image.
// With kNarrow, there are fewer channels than lanes.
template <int kTaps, int kStride, int kPixels, bool kNarrow>
void slideTiles(const DepthwiseBand& band, int64_t x, int64_t end) {
  constexpr int kSpan = (kPixels - 1) * kStride + kTaps;
  const int64_t inputStride = band.inputStride;
  const int64_t weightStride = band.weightStride;
  const int64_t outputStride = band.outputStride;
  const auto inputWidth = static_cast<uint64_t>(band.width->input);
  const Activation& activation = band.epilogue.activation;
  const int64_t lanes = kNarrow ? HWY_MIN(band.channels, kLanes - 1) : kLanes;
  // Whole cache lines, and a few of them where there is so little arithmetic that fetching sets the pace.
  constexpr int64_t kBlockChannels = kTaps == 3 ? 64 : 16;
  for (; x < end; x += kPixels) {
    const int64_t first = x * kStride - band.width->padBefore;
    for (int64_t block = 0; block < band.channels; block += kBlockChannels) {
      const int64_t blockEnd = HWY_MIN(block + kBlockChannels, band.channels);
      for (int64_t tap = 0; x == 0 && tap < band.taps; ++tap) {
        for (int64_t i = block; i < blockEnd; i += 16)
          __builtin_prefetch(band.weights + tap * weightStride + i + kBlockChannels + 16);
      }
      for (const DepthwiseBand::Row& row : band.rows)
        for (int64_t next = block; next < blockEnd; next += kLanes) {
          // The last vector steps back to end with the channels, and computes a few of them again.
          const int64_t channel = HWY_MIN(next, band.channels - lanes);
          const Floats bias =
              band.epilogue.bias != nullptr ? loadFirst(band.epilogue.bias + channel, lanes) : hn::Zero(kFloats);
          Floats sums[kPixels];
          SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = bias;
          for (const DepthwiseBand::Source& source : row.sources) {
            Floats weights[kTaps];
            SD_UNROLL for (int t = 0; t < kTaps; ++t) weights[t] = load(source.weights + t * weightStride + channel);
            const float* in = source.pixels + first * inputStride + channel;
            SD_UNROLL for (int i = 0; i < kSpan; ++i) {
              const bool mayBePadding = i < kTaps / 2 || i >= kSpan - kTaps / 2;
              const Floats value =
                  loadFirst(mayBePadding && static_cast<uint64_t>(first + i) >= inputWidth ? kPadding : in, lanes);
              in += inputStride;
              asm("" : "+r"(in));  // one running pointer; a register per pixel would spill
              SD_UNROLL for (int p = 0; p < kPixels; ++p) {
                const int tap = i - p * kStride;
                if (tap >= 0 && tap < kTaps) sums[p] = hn::MulAdd(value, weights[tap], sums[p]);
              }
            }
          }
          float* out = row.output + x * outputStride + channel;
          storeActivated(activation, sums, out, outputStride, lanes);
        }
    }
  }
}

template <int kTaps, int kStride, bool kNarrow, int... kIndex>
void slide(const DepthwiseBand& band, std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array kKernels{slideTiles<kTaps, kStride, kIndex + 1, kNarrow>...};
  const auto width = static_cast<uint32_t>(band.width->output);
  const uint32_t tiles = (width + kKernels.size() - 1) / kKernels.size();
  const uint32_t shortPixels = width / tiles;
  const uint32_t longEnd = width % tiles * (shortPixels + 1);
  if (longEnd > 0) kKernels[shortPixels](band, 0, longEnd);
  kKernels[shortPixels - 1](band, longEnd, width);
}

template <int kTaps, int kStride, bool kNarrow = false>
bool trySlide(const DepthwiseBand& band) {
  if (band.width->kernel != kTaps || band.width->stride != kStride || (band.channels < kLanes) != kNarrow) return false;
  slide<kTaps, kStride, kNarrow>(band, std::make_integer_sequence<int, HWY_MIN(kMaxPixels, kRegisters - 2 - kTaps)>());
  return true;
}

// Any window, with kVectors of channels side by side to hide the latency of the sums.
template <int kVectors>
HWY_INLINE void gatherPixel(const DepthwiseBand& band, int64_t y, int64_t x, int64_t channel, int64_t lanes) {
  const DepthwiseBand::Row& row = band.rows[y];
  const ops::WindowAxis& width = *band.width;
  const blas::Epilogue<float>& epilogue = band.epilogue;
  Floats sums[kVectors];
  SD_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int64_t c = channel + v * kLanes;
    sums[v] = epilogue.bias != nullptr ? loadFirst(epilogue.bias + c, lanes) : hn::Zero(kFloats);
    if (epilogue.addend != nullptr) {
      sums[v] =
          hn::Add(sums[v], loadFirst(epilogue.addend + (y * width.output + x) * epilogue.addendRowStride + c, lanes));
    }
  }
  for (const DepthwiseBand::Source& source : row.sources) {
    for (int64_t tap = 0; tap < width.kernel; ++tap) {
      const int64_t position = width.source(x, tap);
      if (position < 0 || position >= width.input) continue;
      const float* in = source.pixels + position * band.inputStride + channel;
      const float* weights = source.weights + tap * band.weightStride + channel;
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(loadFirst(in + v * kLanes, lanes), loadFirst(weights + v * kLanes, lanes), sums[v]);
      }
    }
  }
  float* out = row.output + x * band.outputStride + channel;
  SD_UNROLL for (int v = 0; v < kVectors; ++v) storeFirst(sums[v], out + v * kLanes, lanes);
}

void gather(const DepthwiseBand& band) {
  for (int64_t y = 0; y < std::ssize(band.rows); ++y) {
    for (int64_t x = 0; x < band.width->output; ++x) {
      int64_t channel = 0;
      for (; channel + 4 * kLanes <= band.channels; channel += 4 * kLanes) gatherPixel<4>(band, y, x, channel, kLanes);
      for (; channel < band.channels; channel += kLanes) gatherPixel<1>(band, y, x, channel, band.channels - channel);
    }
  }
}

}  // namespace

void depthwiseBand(const DepthwiseBand& band) {
  const ops::WindowAxis& width = *band.width;
  const int64_t reach = width.kernel / 2;
  const bool slides = width.dilation == 1 && width.padBefore <= reach && width.output < INT32_MAX &&
                      width.source(width.output - 1, width.kernel - 1) < width.input + reach &&
                      band.epilogue.addend == nullptr;
  const bool slid = slides && (trySlide<3, 1>(band) || trySlide<3, 2>(band) || trySlide<5, 1>(band) ||
                               trySlide<5, 2>(band) || trySlide<7, 1>(band) || trySlide<3, 1, (kLanes > 8)>(band));
  if (!slid) gather(band);
  const Activation& activation = band.epilogue.activation;
  if (!activation || (slid && isAppliedInRegisters(activation.kind))) return;
  for (const DepthwiseBand::Row& row : band.rows) {
    blas::HWY_NAMESPACE::activate(activation, row.output, band.outputStride, row.output, band.outputStride,
                                  width.output, band.channels);
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

DepthwiseKernel* depthwiseKernel(Isa isa) { return SD_FOR_ISA(isa, depthwiseBand); }

}  // namespace sd::cpu
#endif
