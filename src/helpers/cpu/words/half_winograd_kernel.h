#pragma once

#include "blas/words/kernel.h"

namespace sd::cpu {

/// The transforms of Winograd's F(2x2, 3x3), which turns 4x4 inputs into 2x2 outputs with 16 products per pair of
/// channels instead of 36. Larger tiles would amplify bf16's rounding too much.
struct HalfWinogradKernel {
  static constexpr int64_t kSide = 4;
  static constexpr int64_t kPoints = kSide * kSide;
  static constexpr int64_t kOutputSide = 2;

  /// `cells` are a tile's pixels of f32 or bf16, in c order. Point p's bf16 channels go to to + p * pointStride, and
  /// zeros after them fill a vector.
  void (*transformInput)(const std::byte* const (&cells)[kPoints], DataType type, int64_t channels, std::byte* to,
                         int64_t pointStride);
  /// For `tiles` tiles side by side, each with `width` floats for each point. Their pixels of `width` floats make two
  /// rows, one after the other.
  void (*transformOutput)(const float* products, int64_t pointStride, int64_t tiles, int64_t width, float* to);
};

const HalfWinogradKernel& halfWinogradKernel(Isa isa);

}  // namespace sd::cpu
