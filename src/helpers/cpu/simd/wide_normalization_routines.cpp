#include "helpers/cpu/simd/wide_normalization_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/wide_normalization_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/double_math-inl.h"
#include "helpers/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

// Stores function(a vector of `from`, its position, its count of lanes).
template <typename Function>
HWY_INLINE void mapRow(const double* from, double* to, int64_t length, const Function& function) {
  forVectors(kDoubles, length, [&](int64_t i, auto count) HWY_ATTR {
    storeLanes(function(loadLanes(kDoubles, from + i, count), i, count), kDoubles, to + i, count);
  });
}

HWY_INLINE void subtract(const double* from, double* to, int64_t length, double value) {
  mapRow(from, to, length, [&](Doubles x, int64_t, auto) HWY_ATTR { return hn::Sub(x, constantLike(x, value)); });
}

HWY_FLATTEN void softmax(const double* from, double* to, int64_t length, bool logarithm) {
  subtract(from, to, length, foldRow<Fold::Max>(from, length));
  Doubles sums = hn::Zero(kDoubles);
  mapRow(to, to, length, [&](Doubles x, int64_t i, auto) HWY_ATTR {
    const Doubles power = exp(x);
    sums = hn::Add(sums, hn::IfThenElseZero(hn::FirstN(kDoubles, HWY_MIN(length - i, kLanes)), power));
    return logarithm ? x : power;
  });
  const double sum = hn::ReduceSum(kDoubles, sums);
  if (logarithm) return subtract(to, to, length, std::log(sum));
  mapRow(to, to, length, [&](Doubles x, int64_t, auto) HWY_ATTR { return hn::Mul(x, constantLike(x, 1 / sum)); });
}

HWY_FLATTEN void layerNorm(const double* from, double* to, int64_t length, const double* gain, const double* bias,
                           bool centres, double epsilon) {
  const auto count = static_cast<double>(length);
  // From the first value, so that a constant row comes to exact zeros.
  subtract(from, to, length, centres ? from[0] : 0);
  if (centres) subtract(to, to, length, foldRow<Fold::Sum>(to, length) / count);
  const double deviation = std::sqrt(foldRow<Fold::SquareSum>(to, length) / count + epsilon);
  const double scale = deviation == 0 ? 0 : 1 / deviation;
  mapRow(to, to, length, [&](Doubles x, int64_t i, auto lanes) HWY_ATTR {
    x = hn::Mul(x, constantLike(x, scale));
    if (gain != nullptr) x = hn::Mul(x, loadLanes(kDoubles, gain + i, lanes));
    return bias != nullptr ? hn::Add(x, loadLanes(kDoubles, bias + i, lanes)) : x;
  });
}

}  // namespace

WideNormalizationRoutines wideNormalization() { return {softmax, layerNorm}; }

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

WideNormalizationRoutines wideNormalizationRoutines(Isa isa) { return SD_FOR_ISA(isa, wideNormalization)(); }

}  // namespace sd::cpu
#endif
