#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// The cells that each of some points is a weighted sum of. Tap t of point p is entry t * points + p. An offset counts
/// floats, and a negative one stands for a cell of zeros.
struct Blend {
  const int32_t* offsets;
  const float* weights;
  int64_t taps;
  int64_t points;
};

/// Computes each point, which like each cell is a run of `length` floats.
using BlendRoutine = void(const Blend& blend, const float* from, int64_t length, float* to);
BlendRoutine* blendRoutine(Isa isa);

/// One axis of a linear grid_sample. A point lies at coordinate * scale + shift.
struct GridAxis {
  float scale;
  float shift;
  int32_t length;
  int32_t stride;
  /// Points outside take the nearest cell, rather than zeros.
  bool clamps;
};

/// Doubles the `taps` taps of a Blend's tables, by the two cells on one more axis. Coordinates are `step` apart.
using GridRoutine = void(const GridAxis& axis, const float* coordinates, int32_t step, int64_t taps, int64_t points,
                         int32_t* offsets, float* weights);
GridRoutine* gridRoutine(Isa isa);

}  // namespace sd::cpu
