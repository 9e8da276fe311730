#pragma once

#include <array>
#include <cstdint>

#include "ops/declarable/op_def.h"

namespace sd::ops {

/// The first three are libnd4j's; the last two are ONNX's, which never pad by less than zero.
enum class PaddingMode { Explicit = 0, Same = 1, Causal = 2, SameUpper = 3, SameLower = 4 };

/// One spatial axis of a sliding window.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// Negative in PaddingMode::Same when the stride is longer than the window.
  int64_t padBefore = 0;
  int64_t padAfter = 0;
  /// Lengths; known once the window is resolved against an input.
  int64_t input = 1;
  int64_t output = 1;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// The input position under `tap` of the window of output `position`; outside [0, input) it is padding.
  int64_t source(int64_t position, int64_t tap) const { return position * stride - padBefore + tap * dilation; }
  /// The first tap of that window whose source is in [low, high), and the one after the last.
  std::array<int64_t, 2> tapsWithin(int64_t position, int64_t low, int64_t high) const {
    const auto tapsBefore = [&](int64_t limit) {
      return std::min(kernel, ceilDiv(std::max<int64_t>(limit - source(position, 0), 0), dilation));
    };
    return {tapsBefore(low), tapsBefore(std::max(low, high))};
  }
  bool operator==(const WindowAxis&) const = default;
};

/// Depth, height and width. Ops with fewer spatial axes leave the leading ones trivial, so kernels see one form.
using Window = std::array<WindowAxis, 3>;

/// An image's strides in the same form.
struct ImageStrides {
  int64_t batch = 0;
  int64_t channel = 0;
  std::array<int64_t, 3> spatial{};

  static ImageStrides of(const TensorDesc& image, bool channelsLast) {
    const size_t spatialRank = image.shape.size() - 2;
    ImageStrides strides{image.strides[0], channelsLast ? image.strides.back() : image.strides[1]};
    for (size_t i = 0; i < spatialRank; ++i) {
      strides.spatial[3 - spatialRank + i] = image.strides[i + (channelsLast ? 1 : 2)];
    }
    return strides;
  }
};

}  // namespace sd::ops
