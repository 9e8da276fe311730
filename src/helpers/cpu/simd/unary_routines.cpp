#include <cmath>

#include "helpers/cpu/simd/elementwise_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/unary_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "helpers/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Highway's sine and cosine are accurate up to here.
constexpr float kLargestAngle = 39000;
// Past these, an exponential or a square overflows on the way.
constexpr float kLargestExponent = 88;
constexpr float kLargestRoot = 1e18F;

HWY_FLATTEN void activate(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  withActivation(layout.activation, [&](const auto& function)
                                        HWY_ATTR { mapBlock<float, float>(layout, arrays, rows, columns, function); });
}

HWY_FLATTEN void elu(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const Floats alpha = splat(layout.activation.alpha);
  mapBlock<float, float>(layout, arrays, rows, columns, [&](Floats x) HWY_ATTR {
    const Floats below = hn::Expm1(kFloats, clamp(x, splat(-80), splat(0)));
    return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(alpha, below), x);
  });
}

// Highway's logarithm is defined for positive finite numbers only.
HWY_INLINE Floats logarithm(Floats x) {
  const Floats edge =
      hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), hn::IfThenElse(hn::Gt(x, splat(0)), x, hn::NaN(kFloats)));
  return hn::IfThenElse(hn::And(hn::Gt(x, splat(0)), hn::Lt(x, splat(kInfinity))), hn::Log(kFloats, x), edge);
}

HWY_INLINE Floats softplus(Floats x) {
  return hn::Add(atLeast(x, splat(0)), hn::Log1p(kFloats, exp(hn::Neg(hn::Abs(x)))));
}

// Replaces the results where x is NaN or lies outside the range that they are good for.
HWY_INLINE Floats within(Floats x, float low, float high, Floats results, float (*exact)(float)) {
  const auto inside = hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high)));
  if (hn::AllTrue(kFloats, inside)) return results;
  float values[kLanes];
  store(x, values);
  for (float& value : values) value = exact(value);
  return hn::IfThenElse(inside, results, load(values));
}
HWY_INLINE Floats within(Floats x, float size, Floats results, float (*exact)(float)) {
  return within(x, -size, size, results, exact);
}

HWY_INLINE Floats hyperbolicCosine(Floats x) {
  const Floats power = exp(hn::Abs(x));
  return hn::MulAdd(power, splat(0.5F), hn::Div(splat(0.5F), power));
}

template <typename Function>
BlockRoutine* onFloats(Function function) {
  return mapping<float, float>(function);
}

}  // namespace

BlockRoutine* chooseUnary(Unary function) {
  using enum Unary;
  using V = Floats;
  switch (function) {
    case Activate: return activate;
    case Elu: return elu;
    case Negate: return onFloats([](V x) HWY_ATTR { return hn::Neg(x); });
    case Abs: return onFloats([](V x) HWY_ATTR { return hn::Abs(x); });
    case Square: return onFloats([](V x) HWY_ATTR { return hn::Mul(x, x); });
    case Sign:
      return onFloats(
          [](V x) HWY_ATTR { return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0)), hn::CopySignToAbs(splat(1), x), x); });
    case IsNan: return onFloats([](V x) HWY_ATTR { return asBools<float>(hn::IsNaN(x)); });
    case IsInf: return onFloats([](V x) HWY_ATTR { return asBools<float>(hn::IsInf(x)); });
    case Not:
      return mapping<uint8_t, uint8_t>(
          [](auto x) HWY_ATTR { return hn::SaturatedSub(hn::Set(hn::DFromV<decltype(x)>(), 1), x); });
    case Floor: return onFloats([](V x) HWY_ATTR { return hn::Floor(x); });
    case Ceil: return onFloats([](V x) HWY_ATTR { return hn::Ceil(x); });
    case Round: return onFloats([](V x) HWY_ATTR { return hn::Round(x); });
    case Sqrt: return onFloats([](V x) HWY_ATTR { return hn::Sqrt(x); });
    case Rsqrt: return onFloats([](V x) HWY_ATTR { return hn::Div(splat(1), hn::Sqrt(x)); });
    case Reciprocal: return onFloats([](V x) HWY_ATTR { return hn::Div(splat(1), x); });
    case Exp: return onFloats([](V x) HWY_ATTR { return exp(x); });
    case Log: return onFloats([](V x) HWY_ATTR { return logarithm(x); });
    case Erf: return onFloats([](V x) HWY_ATTR { return erf(x); });
    case Sin: return onFloats([](V x) HWY_ATTR { return within(x, kLargestAngle, hn::Sin(kFloats, x), sinf); });
    case Cos: return onFloats([](V x) HWY_ATTR { return within(x, kLargestAngle, hn::Cos(kFloats, x), cosf); });
    case Tan:
      return onFloats([](V x) HWY_ATTR {
        return within(x, kLargestAngle, hn::Div(hn::Sin(kFloats, x), hn::Cos(kFloats, x)), tanf);
      });
    case Asin: return onFloats([](V x) HWY_ATTR { return within(x, 1, hn::Asin(kFloats, x), asinf); });
    case Acos: return onFloats([](V x) HWY_ATTR { return within(x, 1, hn::Acos(kFloats, x), acosf); });
    case Atan: return onFloats([](V x) HWY_ATTR { return within(x, kLargestRoot, hn::Atan(kFloats, x), atanf); });
    case Sinh: return onFloats([](V x) HWY_ATTR { return within(x, kLargestExponent, hn::Sinh(kFloats, x), sinhf); });
    case Asinh: return onFloats([](V x) HWY_ATTR { return within(x, kLargestRoot, hn::Asinh(kFloats, x), asinhf); });
    case Acosh: return onFloats([](V x) HWY_ATTR { return within(x, 1, kLargestRoot, hn::Acosh(kFloats, x), acoshf); });
    case Atanh: return onFloats([](V x) HWY_ATTR { return within(x, 0.999F, hn::Atanh(kFloats, x), atanhf); });
    case Cosh: return onFloats([](V x) HWY_ATTR { return within(x, kLargestExponent, hyperbolicCosine(x), coshf); });
    case Softplus: return onFloats([](V x) HWY_ATTR { return softplus(x); });
  }
  return nullptr;
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* unaryRoutine(Isa isa, Unary function) { return SD_FOR_ISA(isa, chooseUnary)(function); }

}  // namespace sd::cpu
#endif
