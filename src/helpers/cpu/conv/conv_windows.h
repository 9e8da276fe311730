#pragma once

#include <optional>
#include <vector>

#include "helpers/cpu/conv/conv_weights.h"
#include "helpers/cpu/conv/padded_image.h"

namespace sd::cpu {

/// A convolution's windows as the rows of a GEMM's left operand, found through two tables of offsets. If a large
/// image needs padding, each thread pads what its own block of rows reads, so that the copy never leaves its cache.
class ConvWindows {
 public:
  /// A product takes `images` images, and is run in `blocks` of rows.
  ConvWindows(const ConvLayout& layout, DepthOrder order, int64_t images, const blas::Partition& blocks, int threads);

  int64_t scratchElements() const { return (padsBlocks_ ? threads_ : 1) * copyElements_; }
  int64_t tableBytes() const {
    return (std::ssize(rowOffsets_) + std::ssize(depthOffsets_)) * int64_t{sizeof(int64_t)};
  }

  /// Call once per run, before the threads start.
  void begin(const float* input, float* scratch) const;
  /// Call when a thread comes to a block of rows of the product that starts at `image`.
  void enter(const float* input, float* scratch, int slot, int64_t image, blas::Range rows) const;
  /// The left operand of that whole product from `channel` on. Only those rows may be read.
  blas::Product<float> operand(const float* input, const float* scratch, int slot, int64_t image, blas::Range rows,
                               int64_t channel) const;

 private:
  void planPadding(const PaddedImage& padded, const ops::Window& window, int64_t products,
                   const blas::Partition& blocks);
  int64_t rowOffset(int64_t row) const { return rowOffsets_.empty() ? row * rowStride_ : rowOffsets_[row]; }
  /// The padded pixels that these rows of the first product read.
  blas::Range pixelsUnder(blas::Range rows) const;

  int threads_;
  ops::ImageStrides source_;
  int64_t origin_ = 0;
  int64_t rowStride_ = 0;
  std::vector<int64_t> rowOffsets_;
  std::vector<int64_t> depthOffsets_;

  std::optional<PaddedImage> padded_;
  /// From a window's first pixel to its last.
  int64_t reach_ = 0;
  bool padsBlocks_ = false;
  int64_t capacity_ = 0;
  int64_t copyElements_ = 0;
};

}  // namespace sd::cpu
