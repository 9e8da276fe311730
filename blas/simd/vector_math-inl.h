// Transcendental functions and activations on f32 vectors. All pass NaN on. The polynomials are minimax fits.
#if defined(SD_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_VECTOR_MATH_INL_H
#undef SD_VECTOR_MATH_INL_H
#else
#define SD_VECTOR_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "execution/activation.h"

HWY_BEFORE_NAMESPACE();
namespace sd::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr int kRegisters = HWY_TARGET <= HWY_AVX3 || HWY_TARGET_IS_NEON ? 32 : 16;
inline constexpr float kLog2E = 1.44269504F;

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Floats value, float* to) { hn::StoreU(value, kFloats, to); }
/// These touch only the first `count` lanes, which may be more than a vector has. The other lanes load as zero.
HWY_INLINE Floats loadFirst(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : hn::LoadN(kFloats, from, count);
}
HWY_INLINE void storeFirst(Floats value, float* to, int64_t count) {
  count >= kLanes ? store(value, to) : hn::StoreN(value, kFloats, to, count);
}

// x86's max and min return their second operand if either is NaN; other targets drop the NaN.
HWY_INLINE Floats atLeast(Floats x, Floats low) {
  return HWY_TARGET <= HWY_SSE4 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Floats atMost(Floats x, Floats high) {
  return HWY_TARGET <= HWY_SSE4 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}
HWY_INLINE Floats clamp(Floats x, Floats low, Floats high) { return atMost(atLeast(x, low), high); }

/// Coefficients from the constant term up.
HWY_INLINE Floats polynomial(Floats /*x*/, float last) { return splat(last); }
template <typename... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  return hn::MulAdd(polynomial(x, rest...), x, splat(first));
}

/// 2^x on [-0.5, 0.5], to 1e-7.
HWY_INLINE Floats exp2NearZero(Floats x) {
  return polynomial(x, 1.0F, 0.693146978F, 0.240222419F, 0.0555073282F, 0.00967152639F, 0.00132651715F);
}

/// 2^x for x in [-127, 128]; the two ends give 0 and infinity once denormals are flushed.
HWY_INLINE Floats exp2InRange(Floats x) {
#if HWY_TARGET <= HWY_AVX3
  // Highway has no name for the instruction that takes x - floor(x). It gives 0 for infinities, so any x will do here.
  const Floats fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  return hn::MulByFloorPow2(
      polynomial(fraction, 1.0F, 0.693151312F, 0.24016445F, 0.0557999139F, 0.00901702925F, 0.00186713057F), x);
#else
  // Adding 1.5 * 2^23 rounds x to a whole number in the low mantissa bits; the 127 is the exponent's bias.
  const Floats magic = splat(12582912.0F + 127);
  const Floats shifted = hn::Add(x, magic);
  const auto scale = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), shifted));
  return hn::Mul(exp2NearZero(hn::Sub(x, hn::Sub(shifted, magic))), hn::BitCast(kFloats, scale));
#endif
}

HWY_INLINE Floats exp2(Floats x) { return exp2InRange(HWY_TARGET <= HWY_AVX3 ? x : clamp(x, splat(-127), splat(128))); }

HWY_INLINE Floats exp(Floats x) {
  x = clamp(x, splat(-104), splat(89));
  const Floats whole = hn::Round(hn::Mul(x, splat(kLog2E)));
  // ln 2 in two parts, so that the remainder stays accurate for large x.
  const Floats rest = hn::MulAdd(whole, splat(2.12194440e-4F), hn::NegMulAdd(whole, splat(0.693359375F), x));
  return hn::MulByFloorPow2(exp2NearZero(hn::Mul(rest, splat(kLog2E))), whole);
}

/// numerator / (1 + 2^exponent), the core of the sigmoid and its relatives.
HWY_INLINE Floats logistic(Floats numerator, Floats exponent) {
  return hn::Div(numerator, hn::Add(splat(1), exp2(exponent)));
}
HWY_INLINE Floats sigmoid(Floats x) { return logistic(splat(1), hn::Mul(x, splat(-kLog2E))); }
HWY_INLINE Floats swish(Floats x) { return logistic(x, hn::Mul(x, splat(-kLog2E))); }

HWY_INLINE Floats tanh(Floats x) {
  const Floats small =
      hn::Mul(x, polynomial(hn::Mul(x, x), 0.999999969F, -0.333328105F, 0.133191323F, -0.0526027981F, 0.0163376892F));
  const Floats large = hn::Sub(splat(1), logistic(splat(2), hn::Mul(x, splat(2 * kLog2E))));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.55F)), small, large);
}

/// Past this, the normal distribution's tail is below 1e-9.
inline constexpr float kNormalTailEnd = 6;
/// The chance that a standard normal variable exceeds x, for x in [0, kNormalTailEnd], to 2e-7.
HWY_INLINE Floats normalTail(Floats x) {
  return exp2InRange(polynomial(x, -0.999999351F, -1.15113671F, -0.458969793F, -0.0531511675F, 0.00791638836F,
                                -0.000720512478F, 2.76663271e-05F));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats small = hn::Mul(x, polynomial(hn::Mul(x, x), 1.12837917F, -0.376126199F, 0.11283393F, -0.0268354347F,
                                             0.0051159819F, -0.000676109694F));
  const Floats tail = normalTail(atMost(hn::Mul(hn::Abs(x), splat(1.41421356F)), splat(kNormalTailEnd)));
  const Floats large = hn::CopySignToAbs(hn::NegMulAdd(splat(2), tail, splat(1)), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.75F)), small, large);
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats size = atMost(hn::Abs(x), splat(kNormalTailEnd));
  return hn::NegMulAdd(size, normalTail(size), atLeast(x, hn::Zero(kFloats)));
}

HWY_INLINE Floats geluTanh(Floats x) {
  constexpr float kScale = -2 * 0.797884561F * kLog2E;
  return logistic(x, hn::Mul(x, polynomial(hn::Mul(x, x), kScale, kScale * 0.044715F)));
}

HWY_INLINE Floats hardSigmoid(Floats x, Floats slope, Floats offset) {
  return clamp(hn::MulAdd(x, slope, offset), hn::Zero(kFloats), splat(1));
}

/// Calls body(f), where f maps a vector through the activation. The choice stays outside the body's loops.
template <typename Body>
HWY_INLINE void withActivation(const Activation& activation, const Body& body) {
  const Floats alpha = splat(activation.alpha);
  const Floats beta = splat(activation.beta);
  using enum Activation::Kind;
  switch (activation.kind) {
    case None: return body([](Floats x) HWY_ATTR { return x; });
    case Clamp: return body([=](Floats x) HWY_ATTR { return clamp(x, alpha, beta); });
    case LeakyRelu: return body([=](Floats x) HWY_ATTR { return hn::IfNegativeThenElse(x, hn::Mul(x, alpha), x); });
    case Sigmoid: return body([](Floats x) HWY_ATTR { return sigmoid(x); });
    case Tanh: return body([](Floats x) HWY_ATTR { return tanh(x); });
    case Swish: return body([](Floats x) HWY_ATTR { return swish(x); });
    case HardSigmoid: return body([=](Floats x) HWY_ATTR { return hardSigmoid(x, alpha, beta); });
    case HardSwish: return body([=](Floats x) HWY_ATTR { return hn::Mul(x, hardSigmoid(x, alpha, beta)); });
    case Gelu: return body([](Floats x) HWY_ATTR { return gelu(x); });
    case GeluTanh: return body([](Floats x) HWY_ATTR { return geluTanh(x); });
  }
}

}  // namespace sd::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
