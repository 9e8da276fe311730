#pragma once

#include "helpers/onednn/onednn.h"
#include "ops/declarable/window.h"

namespace sd::onednn {

/// Some whole rows of one image's result, as a window op of their own on dense channels-last arrays.
struct Band {
  /// The window's geometry and the source; the rest is left to the caller.
  Request request;
  /// The result's spatial axes.
  Shape size;
  int64_t firstInputPixel;
  int64_t firstOutputPixel;

  Tensor result(int64_t channels) const;
};

/// Empty if a pad is negative or a window lies wholly in the padding.
std::vector<Band> bandsOf(const ops::Window& window, int axes, int64_t channels);

/// Dense strides with the channels innermost, wherever they are among the axes.
Strides pixelStrides(const Shape& image, bool channelsLast);

}  // namespace sd::onednn
