#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "execution/activation.h"
#include "execution/cpu_features.h"

namespace sd::ops {
struct OptimizerFormula;
}

// The vector code of training, apart from convolutions and recurrent layers.
namespace sd::cpu {

/// Rows of a batch norm's input, whose channels are contiguous. Its result is (x - mean) scale + shift.
struct ChannelRows {
  const float* x;
  int64_t rows;
  int64_t channels;
  const float* mean;
  const float* scale;
  const float* shift;
  /// If positive, the result is clamped from zero to this.
  float ceiling;
};

/// A pool's windows along each axis.
struct PoolWindows {
  struct Span {
    /// The first cell that is no padding, and the number of those.
    int64_t first;
    int64_t count;
    /// This axis's factor in an average.
    float share;
  };

  bool isMax;
  /// Whether a cell may lie in two windows.
  bool overlaps = false;
  /// In cells. Each pixel has `channels` floats.
  std::array<int64_t, 3> lengths;
  std::array<int64_t, 3> dilations;
  std::array<std::vector<Span>, 3> spans;
  int64_t channels;
};

struct BackwardRoutines {
  /// These may write over dy.
  void (*activation)(const Activation& activation, const float* dy, const float* v, int64_t count, float* dx);
  void (*softmaxRow)(const float* dy, const float* y, int64_t length, bool logarithm, float* dx);
  void (*normRow)(const float* dy, const float* x, int64_t length, float epsilon, bool centres, float* dx);

  /// For each channel, the sums of x - mean and of its square. They lie `channels` apart.
  void (*channelMoments)(const ChannelRows& rows, float* sums);
  void (*channelNorm)(const ChannelRows& rows, float* y);
  /// The same for dy and dy (x - mean), where dy counts only if the result was not cut off.
  void (*channelGradientSums)(const ChannelRows& rows, const float* dy, float* sums);
  /// dx = scale dy + offset + slope (x - mean).
  void (*channelGradient)(const ChannelRows& rows, const float* dy, const float* offset, const float* slope, float* dx);

  /// For `count` channels of one image.
  void (*pool)(const PoolWindows& windows, const float* dy, const float* x, const float* y, int64_t count, float* dx);
  /// Adds the products of `rows` pairs of rows to `sums`.
  void (*addProducts)(const float* a, int64_t aStride, const float* b, int64_t bStride, int64_t rows, int64_t columns,
                      float* sums);
  void (*addScaled)(const float* from, float factor, int64_t count, float* to);
  /// Replaces each draw with x times `scale` if it reaches `rate`, and else with zero.
  void (*drop)(const float* x, float rate, float scale, int64_t count, float* draws);
  /// `from` and `to` hold the weights and each moment, or null. They may be the same.
  void (*optimize)(const ops::OptimizerFormula& formula, const float* gradient, std::array<const float*, 3> from,
                   std::array<float*, 3> to, int64_t count);
};

const BackwardRoutines& backwardRoutines(Isa isa);

}  // namespace sd::cpu
