#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// Complex numbers as two planes.
struct Planes {
  double* real;
  double* imaginary;
};

/// One pass of Stockham's forward transform, which needs no reordering. It turns `run` interleaved transforms of length
/// radix * rest into run * radix of length `rest`.
struct FourierPass {
  int64_t radix;
  int64_t rest;
  int64_t run;
  /// exp(-2 pi i k / (radix rest)) is the pair of doubles at 2 k rootStep.
  const double* roots;
  int64_t rootStep;
};

/// Longer prime factors are better served by Bluestein's algorithm.
inline constexpr int64_t kLargestRadix = 31;

using FourierRoutine = void(const FourierPass& pass, Planes from, Planes to);
FourierRoutine* fourierRoutine(Isa isa);

}  // namespace sd::cpu
