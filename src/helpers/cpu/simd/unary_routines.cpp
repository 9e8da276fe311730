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

// Replaces the results for angles that are too large, or NaN.
HWY_INLINE Floats withLargeAngles(Floats x, Floats results, float (*exact)(float)) {
  if (hn::AllTrue(kFloats, hn::Le(hn::Abs(x), splat(kLargestAngle)))) return results;
  float angles[kLanes];
  store(x, angles);
  for (float& angle : angles) angle = exact(angle);
  return hn::IfThenElse(hn::Le(hn::Abs(x), splat(kLargestAngle)), results, load(angles));
}

template <typename Function>
BlockRoutine* onFloats(Function function) {
  return mapping<float, float>(function);
}

template <typename From>
BlockRoutine* toFloats() {
  using Lanes = std::conditional_t<sizeof(From) == 8, From, float>;
  return mapping<Lanes, From>([](auto x) HWY_ATTR {
    const hn::Rebind<float, hn::DFromV<decltype(x)>> d;
    if constexpr (sizeof(From) == 8) {
      return hn::DemoteTo(d, x);
    } else if constexpr (sizeof(From) == 4) {
      return hn::ConvertTo(d, x);
    } else if constexpr (std::is_integral_v<From>) {
      return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<decltype(d)>(), x));
    } else {
      return hn::PromoteTo(d, x);
    }
  });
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
    case Floor: return onFloats([](V x) HWY_ATTR { return hn::Floor(x); });
    case Ceil: return onFloats([](V x) HWY_ATTR { return hn::Ceil(x); });
    case Round: return onFloats([](V x) HWY_ATTR { return hn::Round(x); });
    case Sqrt: return onFloats([](V x) HWY_ATTR { return hn::Sqrt(x); });
    case Rsqrt: return onFloats([](V x) HWY_ATTR { return hn::Div(splat(1), hn::Sqrt(x)); });
    case Reciprocal: return onFloats([](V x) HWY_ATTR { return hn::Div(splat(1), x); });
    case Exp: return onFloats([](V x) HWY_ATTR { return exp(x); });
    case Log: return onFloats([](V x) HWY_ATTR { return logarithm(x); });
    case Erf: return onFloats([](V x) HWY_ATTR { return erf(x); });
    case Sin: return onFloats([](V x) HWY_ATTR { return withLargeAngles(x, hn::Sin(kFloats, x), sinf); });
    case Cos: return onFloats([](V x) HWY_ATTR { return withLargeAngles(x, hn::Cos(kFloats, x), cosf); });
    case Softplus: return onFloats([](V x) HWY_ATTR { return softplus(x); });
  }
  return nullptr;
}

BlockRoutine* chooseCast(DataType from, DataType to) {
  using enum DataType;
  // Without the instruction, Highway's conversions of f16 don't keep infinities and NaN.
  constexpr bool kHasHalves = HWY_TARGET <= HWY_AVX2 || HWY_TARGET == HWY_NEON;
  if constexpr (kHasHalves) {
    if (from == HALF && to == FLOAT32) return toFloats<hwy::float16_t>();
    if (from == FLOAT32 && to == HALF) {
      return onFloats([](Floats x) HWY_ATTR { return hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), x); });
    }
  }
  if (to != FLOAT32) return nullptr;
  switch (from) {
    case BFLOAT16: return toFloats<hwy::bfloat16_t>();
    case UINT8: return toFloats<uint8_t>();
    case INT8: return toFloats<int8_t>();
    case INT32: return toFloats<int32_t>();
    case INT64: return toFloats<int64_t>();
    default: return nullptr;
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* unaryRoutine(Isa isa, Unary function) { return SD_FOR_ISA(isa, chooseUnary)(function); }
BlockRoutine* castRoutine(Isa isa, DataType from, DataType to) { return SD_FOR_ISA(isa, chooseCast)(from, to); }

}  // namespace sd::cpu
#endif
