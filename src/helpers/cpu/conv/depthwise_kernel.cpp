#include "helpers/cpu/conv/depthwise_kernel.h"

#include <array>
#include <utility>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/conv/depthwise_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::blas::HWY_NAMESPACE {
ActivateKernel activate;
}
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;
namespace {

constexpr int kMaxPixels = 8;
alignas(64) constexpr float kPadding[kLanes] = {};

// Runs tiles of kPixels outputs over [x, end). Each input is loaded once per row and meets every tap that covers it.
template <int kTaps, int kStride, int kPixels>
void slideTiles(const DepthwiseRow& row, int64_t x, int64_t end) {
  constexpr int kSpan = (kPixels - 1) * kStride + kTaps;
  const int64_t inputStride = row.inputStride;
  const int64_t weightStride = row.weightStride;
  const int64_t outputStride = row.outputStride;
  const auto inputWidth = static_cast<uint64_t>(row.width->input);
  const Activation& activation = row.epilogue.activation;
  const bool clamps = activation.kind == Activation::Kind::Clamp;
  for (; x < end; x += kPixels) {
    const int64_t first = x * kStride - row.width->padBefore;
    for (int64_t next = 0; next < row.channels; next += kLanes) {
      // The last vector steps back to end with the channels, and computes a few of them again.
      const int64_t channel = HWY_MIN(next, row.channels - kLanes);
      Floats sums[kPixels];
      const Floats bias = row.epilogue.bias != nullptr ? load(row.epilogue.bias + channel) : hn::Zero(kFloats);
      SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = bias;
      for (const DepthwiseRow::Source& source : row.sources) {
        Floats weights[kTaps];
        SD_UNROLL for (int t = 0; t < kTaps; ++t) weights[t] = load(source.weights + t * weightStride + channel);
        const float* in = source.pixels + first * inputStride + channel;
        SD_UNROLL for (int i = 0; i < kSpan; ++i) {
          const bool mayBePadding = i < kTaps / 2 || i >= kSpan - kTaps / 2;
          const Floats value = load(mayBePadding && static_cast<uint64_t>(first + i) >= inputWidth ? kPadding : in);
          in += inputStride;
          asm("" : "+r"(in));  // one running pointer; a register per pixel would spill
          SD_UNROLL for (int p = 0; p < kPixels; ++p) {
            const int tap = i - p * kStride;
            if (tap >= 0 && tap < kTaps) sums[p] = hn::MulAdd(value, weights[tap], sums[p]);
          }
        }
      }
      if (clamps) {
        SD_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] =
            clamp(sums[p], splat(activation.alpha), splat(activation.beta));
      }
      float* out = row.output + x * outputStride + channel;
      SD_UNROLL for (int p = 0; p < kPixels; ++p, out += outputStride) store(sums[p], out);
    }
    if (activation && !clamps) {
      float* out = row.output + x * outputStride;
      blas::HWY_NAMESPACE::activate(activation, out, outputStride, out, outputStride, kPixels, row.channels);
    }
  }
}

template <int kTaps, int kStride, int... kIndex>
void slide(const DepthwiseRow& row, std::integer_sequence<int, kIndex...> /*indices*/) {
  static constexpr std::array kKernels{slideTiles<kTaps, kStride, kIndex + 1>...};
  const auto width = static_cast<uint32_t>(row.width->output);
  const uint32_t tiles = (width + kKernels.size() - 1) / kKernels.size();
  const uint32_t shortPixels = width / tiles;
  const uint32_t longEnd = width % tiles * (shortPixels + 1);
  if (longEnd > 0) kKernels[shortPixels](row, 0, longEnd);
  kKernels[shortPixels - 1](row, longEnd, width);
}

template <int kTaps, int kStride>
bool trySlide(const DepthwiseRow& row) {
  if (row.width->kernel != kTaps || row.width->stride != kStride) return false;
  slide<kTaps, kStride>(row, std::make_integer_sequence<int, HWY_MIN(kMaxPixels, kRegisters - 2 - kTaps)>());
  return true;
}

// Any window, with kVectors of channels side by side to hide the latency of the sums.
template <int kVectors>
HWY_INLINE void gatherPixel(const DepthwiseRow& row, int64_t x, int64_t channel, int64_t lanes) {
  const ops::WindowAxis& width = *row.width;
  const blas::Epilogue<float>& epilogue = row.epilogue;
  Floats sums[kVectors];
  SD_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int64_t c = channel + v * kLanes;
    sums[v] = epilogue.bias != nullptr ? loadFirst(epilogue.bias + c, lanes) : hn::Zero(kFloats);
    if (epilogue.addend != nullptr) {
      sums[v] = hn::Add(sums[v], loadFirst(epilogue.addend + x * epilogue.addendRowStride + c, lanes));
    }
  }
  for (const DepthwiseRow::Source& source : row.sources) {
    for (int64_t tap = 0; tap < width.kernel; ++tap) {
      const int64_t position = width.source(x, tap);
      if (position < 0 || position >= width.input) continue;
      const float* in = source.pixels + position * row.inputStride + channel;
      const float* weights = source.weights + tap * row.weightStride + channel;
      SD_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(loadFirst(in + v * kLanes, lanes), loadFirst(weights + v * kLanes, lanes), sums[v]);
      }
    }
  }
  float* out = row.output + x * row.outputStride + channel;
  SD_UNROLL for (int v = 0; v < kVectors; ++v) storeFirst(sums[v], out + v * kLanes, lanes);
}

void gather(const DepthwiseRow& row) {
  for (int64_t x = 0; x < row.width->output; ++x) {
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= row.channels; channel += 4 * kLanes) gatherPixel<4>(row, x, channel, kLanes);
    for (; channel < row.channels; channel += kLanes) gatherPixel<1>(row, x, channel, row.channels - channel);
  }
  if (!row.epilogue.activation) return;
  blas::HWY_NAMESPACE::activate(row.epilogue.activation, row.output, row.outputStride, row.output, row.outputStride,
                                row.width->output, row.channels);
}

}  // namespace

void depthwiseRow(const DepthwiseRow& row) {
  const ops::WindowAxis& width = *row.width;
  const int64_t reach = width.kernel / 2;
  const bool slides = width.dilation == 1 && width.padBefore <= reach && width.output < INT32_MAX &&
                      width.source(width.output - 1, width.kernel - 1) < width.input + reach &&
                      row.channels >= kLanes && row.epilogue.addend == nullptr;
  if (slides && (trySlide<3, 1>(row) || trySlide<3, 2>(row) || trySlide<5, 1>(row) || trySlide<5, 2>(row) ||
                 trySlide<7, 1>(row))) {
    return;
  }
  gather(row);
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

DepthwiseKernel* depthwiseKernel(Isa isa) { return SD_FOR_ISA(isa, depthwiseRow); }

}  // namespace sd::cpu
#endif
