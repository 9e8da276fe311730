#pragma once

#include "helpers/cpu/conv/conv_layout.h"

namespace sd::cpu {

/// A copy of a convolution's input with its zeros written out, so that every window lies at the same offsets from its
/// corner. It keeps channels innermost or outermost as the input has them; one of those two must be so.
class PaddedImage {
 public:
  explicit PaddedImage(const ConvLayout& layout);

  static bool isNeeded(const ops::Window& window);

  const ops::ImageStrides& strides() const { return strides_; }
  int64_t elements() const { return batch_ * strides_.batch; }
  void fill(const float* input, float* padded, int threads) const;

 private:
  void fillRow(const float* from, float* to) const;

  ops::Window window_;
  ops::ImageStrides input_;
  ops::ImageStrides strides_;
  std::array<int64_t, 3> size_{};
  int64_t batch_;
  /// The channels are split into planes, each with `run_` contiguous channels per pixel.
  int64_t planes_;
  int64_t run_;
};

}  // namespace sd::cpu
