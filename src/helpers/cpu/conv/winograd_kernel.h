#pragma once

#include "blas/gemm_kernel.h"

namespace sd::cpu {

/// The steps of Winograd's F(4x4, 3x3), which turns a 6x6 tile of inputs into 4x4 outputs with 36 products per pair of
/// channels instead of 144. It interpolates at 0, 1, -1, 2, -2 and infinity.
///
/// The weights stay 3x3 in memory and are transformed in registers as they are used. Stored transformed they would be
/// four times the size, and fetching them would take longer than the arithmetic saved.
///
/// Tiles go in groups that fill the registers. A group's transformed input is laid out as
/// [6 rows][vector of channels][6 columns][tile][lane], and its products as [6 rows][6 columns][tile][lane].
struct WinogradKernel {
  static constexpr int64_t kSide = 6;
  static constexpr int64_t kPoints = kSide * kSide;
  static constexpr int64_t kOutputSide = 4;

  /// The part of a tile that lies inside the image: rows [top, bottom) and columns [left, right) from its corner.
  struct InputTile {
    const float* image;
    int64_t corner;
    int64_t rowStride;
    int64_t columnStride;
    int64_t top, bottom, left, right;
  };

  struct OutputTile {
    float* corner;
    int64_t pixelStride;
    /// In pixels, for the output and the addend alike.
    int64_t imageWidth;
    int64_t rows, columns;
  };

  int64_t lanes;
  int64_t groupTiles;

  /// `to` is the tile's first lane in its group.
  void (*transformInput)(const InputTile& tile, int64_t channels, float* to);
  /// Multiplies `tiles` tiles, in successive groups, by one vector of output channels, whose weights are laid out as
  /// [channel][3][3][lane]. `scratch` holds 3 vectors per channel.
  void (*multiply)(const float* inputs, int64_t tiles, int64_t channels, const float* weights, float* products,
                   float* scratch, blas::Prefetch prefetch);
  /// Writes `channels` (at most a vector of) output channels of one tile.
  void (*transformOutput)(const float* products, const OutputTile& tile, int64_t channels,
                          const blas::Epilogue<float>& epilogue);
};

const WinogradKernel& winogradKernel(Isa isa);

}  // namespace sd::cpu
