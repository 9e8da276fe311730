#pragma once

#include "blas/partition.h"
#include "helpers/cpu/conv/conv_layout.h"

namespace sd::cpu {

/// A convolution's input with its zeros written out, so that every window lies at the same offsets from its corner. It
/// keeps channels innermost or outermost as the input has them; one of those two must be so. Its pixels are numbered in
/// c order through the whole batch, and any run of them can be copied on its own.
class PaddedImage {
 public:
  explicit PaddedImage(const ConvLayout& layout);

  static bool isNeeded(const ops::Window& window);

  int64_t pixels() const { return batch_ * size_[0] * size_[1] * size_[2]; }
  /// Of a copy with room for `capacity` pixels. Only the channel stride depends on that.
  ops::ImageStrides strides(int64_t capacity) const;
  int64_t elements(int64_t capacity) const { return planes_ * capacity * step_; }
  /// Writes the first of `pixels` at `to`, a place in such a copy.
  void fill(const float* input, blas::Range pixels, int64_t capacity, float* to) const;

 private:
  void fillRow(const float* from, blas::Range columns, float* to) const;

  ops::Window window_;
  ops::ImageStrides input_;
  std::array<int64_t, 3> size_{};
  int64_t batch_;
  /// The channels are split into planes, each with `run_` contiguous channels per pixel and pixels `step_` apart.
  int64_t planes_;
  int64_t run_;
  int64_t step_;
};

}  // namespace sd::cpu
