#pragma once

#include <cstdint>

#include "execution/cpu_features.h"

namespace sd::cpu {

/// For one contiguous row of f64. `from` may be `to`.
struct WideNormalizationRoutines {
  void (*softmax)(const double* from, double* to, int64_t length, bool logarithm);
  /// The gain and the bias are rows, or null. Without `centres`, it divides by the root mean square.
  void (*layerNorm)(const double* from, double* to, int64_t length, const double* gain, const double* bias,
                    bool centres, double epsilon);
};
WideNormalizationRoutines wideNormalizationRoutines(Isa isa);

}  // namespace sd::cpu
