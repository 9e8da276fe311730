#pragma once

#include <array>
#include <vector>

#include "ops/declarable/declarable_op.h"

// Ops that read an array between its cells. Images are [batch, channels, spatial axes...].
namespace sd::ops {

enum class Interpolation { Nearest = 0, Linear = 1, Cubic = 2 };

/// x, roi?, scales?, sizes?: ONNX's Resize, along any axes. It needs scales or sizes; an empty input is left out.
SD_DECLARE_OP(resize);

struct ResizeArgs {
  enum Input : size_t { kX, kRoi, kScales, kSizes };
  /// Where an output cell lies on the input. ONNX's names; CropAndResize is the only one that reads the roi.
  enum class Coordinates { HalfPixel, Symmetric, Pytorch, AlignCorners, Asymmetric, TfNearest, CropAndResize };
  /// Outward is the rule of opsets before 11: down when enlarging, and up when shrinking.
  enum class Rounding { HalfDown, HalfUp, Down, Up, Outward };
  enum class Aspect { Stretch, NotLarger, NotSmaller };

  Interpolation mode = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;
  Aspect aspect = Aspect::Stretch;
  /// The axes that the inputs speak of. None means all.
  SmallVector<int64_t> axes;
  double cubicCoefficient = -0.75;
  /// For cells whose roi lies outside x.
  double outsideValue = 0;
  bool antialias = false;
  bool excludeOutside = false;

  /// I: mode, coordinates, rounding, aspect, axes. T: cubicCoefficient, outsideValue. B: antialias, excludeOutside.
  static ResizeArgs from(const OpArgs& args);
  OpArgs encode() const;
};

/// How one axis is resized: output cell p is the sum over t of weights[i] x[cells[i]], where i = t * length + p.
struct ResizeTaps {
  int64_t length = 0;
  int64_t taps = 1;
  std::vector<int64_t> cells;
  std::vector<double> weights;
  /// The output cells that take ResizeArgs::outsideValue instead.
  std::vector<int64_t> outside;

  /// Empty if the axis stays as it is. Neither x nor the result may be empty.
  static std::optional<ResizeTaps> of(const OpCall& call, int axis);
};

/// x, grid [batch, any axes..., spatial rank]: x at each of the grid's points, which list the last axis first and run
/// from -1 to 1 across x. The result is [batch, channels, the grid's axes...].
SD_DECLARE_OP(grid_sample);

struct GridSampleArgs {
  enum class Outside { Zeros, Border, Reflection };

  Interpolation mode = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  /// -1 and 1 are the centres of the corner cells, rather than their outer edges.
  bool alignCorners = false;
  /// The points count cells instead, from the centre of the first.
  bool inCells = false;

  /// I: mode, outside. B: alignCorners, inCells.
  static GridSampleArgs from(const OpArgs& args);
  OpArgs encode() const;

  int taps() const { return 1 << static_cast<int>(mode); }
  /// The taps() cells, and their weights, for one coordinate of a point. A cell of -1 stands for zero.
  void locate(double coordinate, int64_t length, int64_t* cells, double* weights) const;
};

/// theta [batch, n, n + 1], size: the grid of an affine map, for an image of that size. B: alignCorners = false.
SD_DECLARE_OP(affine_grid);

/// x [b,C,H,W], boxes [n,4] as left, top, right and bottom, images [n]: each box pooled to [n,C,height,width].
SD_DECLARE_OP(roi_align);

struct RoiAlignArgs {
  enum Input : size_t { kX, kBoxes, kImages };

  int64_t height = 1;
  int64_t width = 1;
  /// Samples per bin along each axis; 0 means about one per cell.
  int64_t samples = 0;
  /// From the boxes' units to cells.
  double scale = 1;
  bool halfPixel = true;
  /// The largest weighted cell, rather than the mean of the samples.
  bool maximum = false;

  /// I: height, width, samples. T: scale. B: halfPixel, maximum.
  static RoiAlignArgs from(const OpArgs& args);
  OpArgs encode() const { return {.iArgs = {height, width, samples}, .tArgs = {scale}, .bArgs = {halfPixel, maximum}}; }
};

/// One side of a box, cut into bins.
class RoiAxis {
 public:
  /// Between two cells. Both weights are zero outside the image.
  struct Sample {
    std::array<int64_t, 2> cells{};
    std::array<float, 2> weights{};
  };

  /// Throws if the box is not finite, or needs too many samples.
  RoiAxis(const RoiAlignArgs& args, double from, double to, int64_t bins, int64_t length);

  int64_t samples() const { return samples_; }
  bool runsBackwards() const { return binSize_ < 0; }
  Sample sample(int64_t bin, int64_t index) const;

 private:
  float start_;
  float binSize_;
  int64_t samples_;
  int64_t length_;
};

/// x [b,C,H,W], boxes [n,5] as image, left, top, right and bottom: the maximum of each bin of whole cells, or 0 for
/// an empty bin. I: height, width. T: scale = 1.
SD_DECLARE_OP(roi_maxpool);

}  // namespace sd::ops
