#pragma once

#include <cstdint>

#include "array/data_type.h"
#include "execution/cpu_features.h"

namespace sd::cpu {

/// How a run of numbers becomes one. All pass NaN on.
enum class Fold { Sum, AbsoluteSum, SquareSum, Product, Max, Min };
/// The fold that joins partial results.
constexpr Fold merging(Fold fold) { return fold < Fold::Product ? Fold::Sum : fold; }

struct ReductionRoutines {
  /// to[r] = scale * fold(from[r * length] and the rest of that row).
  void (*rows)(const void* from, int64_t rows, int64_t length, double scale, void* to);
  /// to[c] = scale * fold(from[c], from[c + stride] and so on, `length` in all).
  void (*columns)(const void* from, int64_t columns, int64_t length, int64_t stride, double scale, void* to);
};
/// Null routines if there are none for the type. Only floats take another scale than 1.
ReductionRoutines reductionRoutines(Isa isa, Fold fold, DataType type);

/// Ends Euclidean norms of f32 or f64, in place.
void takeRoots(void* sums, int64_t count, DataType type);

struct NormParameters {
  /// Rows like the others, or null.
  const float* gain = nullptr;
  const float* bias = nullptr;
  /// The gain and the bias are each one value instead.
  bool uniform = false;
  /// False for the root mean square.
  bool centres = true;
  float epsilon = 0;
};

/// These work on contiguous rows, or on columns whose elements lie `stride` apart. `from` may be `to`.
struct NormalizationRoutines {
  void (*softmaxRows)(const float* from, float* to, int64_t rows, int64_t length, bool logarithm);
  void (*softmaxColumns)(const float* from, float* to, int64_t columns, int64_t length, int64_t stride, bool logarithm);
  void (*layerNormRows)(const float* from, float* to, int64_t rows, int64_t length, const NormParameters& parameters);
  /// The gain and the bias have a value for each column. It always centres.
  void (*layerNormColumns)(const float* from, float* to, int64_t columns, int64_t length, int64_t stride,
                           const NormParameters& parameters);
};
NormalizationRoutines normalizationRoutines(Isa isa);

}  // namespace sd::cpu
