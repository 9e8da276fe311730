#pragma once

#include <cmath>

namespace sd::ops {

/// Keys's cubic convolution kernel.
inline double cubicWeight(double distance, double coefficient) {
  const double d = std::abs(distance);
  if (d <= 1) return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
  return d < 2 ? coefficient * (d - 1) * (d - 2) * (d - 2) : 0;
}

}  // namespace sd::ops
