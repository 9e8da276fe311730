// Transcendental functions on f64 vectors, to a few units in the last place. All pass NaN on.
#if defined(SD_DOUBLE_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_DOUBLE_MATH_INL_H
#undef SD_DOUBLE_MATH_INL_H
#else
#define SD_DOUBLE_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<double> kDoubles;
using Doubles = hn::Vec<hn::ScalableTag<double>>;

/// `value` in each lane of a vector like `like`.
template <typename V>
HWY_INLINE V constantLike(V /*like*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

/// Replaces the results where x is NaN or lies outside the range that they are good for.
template <typename V>
HWY_INLINE V within(V x, double low, double high, V results, double (*exact)(double)) {
  const hn::DFromV<V> d;
  const auto inside = hn::And(hn::Ge(x, constantLike(x, low)), hn::Le(x, constantLike(x, high)));
  if (hn::AllTrue(d, inside)) return results;
  hn::TFromV<V> values[hn::MaxLanes(d)];
  hn::StoreU(x, d, values);
  for (auto& value : values) value = static_cast<hn::TFromV<V>>(exact(value));
  return hn::IfThenElse(inside, results, hn::LoadU(d, values));
}
template <typename V>
HWY_INLINE V within(V x, double size, V results, double (*exact)(double)) {
  return within(x, -size, size, results, exact);
}

using simd::HWY_NAMESPACE::exp;
HWY_INLINE Doubles exp(Doubles x) {
  return within(x, -HUGE_VAL, 706, hn::Exp(kDoubles, larger(x, constantLike(x, -800))), ::exp);
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
