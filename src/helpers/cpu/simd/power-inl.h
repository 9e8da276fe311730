// Powers and remainders of vectors, with the C library's results for special operands.
#if defined(SD_POWER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SD_POWER_INL_H
#undef SD_POWER_INL_H
#else
#define SD_POWER_INL_H
#endif

#include <hwy/highway.h>

#include <numbers>

#include "helpers/cpu/simd/double_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {

/// `results` in the lanes where `isGood` holds, and exact(x, y) in the others.
template <typename V, typename Mask>
HWY_INLINE V orExactly(Mask isGood, V results, V x, V y, double (*exact)(double, double)) {
  const hn::DFromV<V> d;
  if (hn::AllTrue(d, isGood)) return results;
  hn::TFromV<V> left[hn::MaxLanes(d)];
  hn::TFromV<V> right[hn::MaxLanes(d)];
  hn::StoreU(x, d, left);
  hn::StoreU(y, d, right);
  for (size_t i = 0; i < hn::MaxLanes(d); ++i) left[i] = static_cast<hn::TFromV<V>>(exact(left[i], right[i]));
  return hn::IfThenElse(isGood, results, hn::LoadU(d, left));
}

#if HWY_TARGET != HWY_SCALAR
/// The sum of coefficient(n) x^n for n below kTerms, as two chains, since one would leave the processor waiting.
template <int kTerms, typename Coefficient>
HWY_INLINE Doubles series(Doubles x, const Coefficient& coefficient) {
  const Doubles square = hn::Mul(x, x);
  Doubles chains[2];
  SD_UNROLL
  for (int n = kTerms - 1; n >= 0; --n) {
    const Doubles next = constantLike(x, coefficient(n));
    chains[n % 2] = n >= kTerms - 2 ? next : hn::MulAdd(chains[n % 2], square, next);
  }
  return hn::MulAdd(chains[1], x, chains[0]);
}

/// (mantissa 2^exponent)^y to 1e-10, for a mantissa from sqrt(1/2) to sqrt(2). Whole powers then round to themselves.
HWY_INLINE Doubles widePower(Doubles mantissa, Doubles exponent, Doubles y) {
  const auto c = [&](double value) HWY_ATTR { return constantLike(y, value); };
  const Doubles s = hn::Div(hn::Sub(mantissa, c(1)), hn::Add(mantissa, c(1)));
  const Doubles ratio = series<7>(hn::Mul(s, s), [](int n) { return 2 * std::numbers::log2e / (2 * n + 1); });
  const Doubles log2 = hn::Min(hn::Max(hn::Mul(hn::MulAdd(ratio, s, exponent), y), c(-300)), c(300));
  // Adding 1.5 * 2^52 leaves the nearest whole number, and the exponent's bias, in the low bits.
  const Doubles magic = c(0x1.8p52 + 1023);
  const Doubles shifted = hn::Add(log2, magic);
  const Doubles rest = hn::Mul(hn::Sub(log2, hn::Sub(shifted, magic)), c(std::numbers::ln2));
  static constexpr double kFactorials[] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880};
  const Doubles sum = series<10>(rest, [](int n) { return 1 / kFactorials[n]; });
  return hn::Mul(sum, hn::BitCast(kDoubles, hn::ShiftLeft<52>(hn::BitCast(hn::ScalableTag<uint64_t>(), shifted))));
}

HWY_INLINE Floats anyPower(Floats x, Floats y) {
  const hn::RebindToSigned<FloatTag> ints;
  const auto bits = hn::BitCast(ints, hn::Abs(x));
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(ints, splat(std::numbers::sqrt2_v<float> / 2))));
  const Floats mantissa = hn::BitCast(kFloats, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const hn::Half<FloatTag> half;
  const Doubles lower = widePower(hn::PromoteLowerTo(kDoubles, mantissa), hn::PromoteLowerTo(kDoubles, exponent),
                                  hn::PromoteLowerTo(kDoubles, y));
  const Doubles upper = widePower(hn::PromoteUpperTo(kDoubles, mantissa), hn::PromoteUpperTo(kDoubles, exponent),
                                  hn::PromoteUpperTo(kDoubles, y));
  const Floats size = hn::Combine(kFloats, hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
  const auto isWhole = [](Floats v) HWY_ATTR { return hn::Eq(hn::Floor(v), v); };
  const auto isZero = hn::And(hn::Eq(x, splat(0)), hn::Gt(y, splat(0)));
  const auto isNormal = hn::And(hn::Ge(hn::Abs(x), splat(std::numeric_limits<float>::min())), hn::IsFinite(x));
  const auto isGood =
      hn::And(hn::IsFinite(y), hn::Or(isZero, hn::And(isNormal, hn::Or(hn::Gt(x, splat(0)), isWhole(y)))));
  const Floats result = hn::IfThenZeroElse(isZero, size);
  const auto isOdd = hn::AndNot(isWhole(hn::Mul(y, splat(0.5F))), isWhole(y));
  return orExactly(isGood, hn::IfThenElse(isOdd, hn::CopySignToAbs(result, x), result), x, y, ::pow);
}
#endif

template <typename V>
HWY_INLINE V anyPower(V x, V y) {
  return orExactly(hn::MaskFalse(hn::DFromV<V>()), x, x, y, ::pow);
}

/// Squares and cubes, which normalisations and GELUs use, are products. Which lanes share a vector changes no result.
template <typename V>
HWY_INLINE V power(V x, V y) {
  const auto isSquare = hn::Eq(y, constantLike(y, 2));
  const auto isCube = hn::Eq(y, constantLike(y, 3));
  const V square = hn::Mul(x, x);
  if (hn::AllTrue(hn::DFromV<V>(), isSquare)) return square;
  const V product = hn::IfThenElse(isSquare, square, hn::Mul(x, square));
  const auto isProduct = hn::Or(isSquare, isCube);
  return hn::AllTrue(hn::DFromV<V>(), isProduct) ? product : hn::IfThenElse(isProduct, product, anyPower(x, y));
}

/// With x's sign. Integers give 0 for a divisor of 0.
template <typename V>
HWY_INLINE V remainderOf(V x, V y) {
  const hn::DFromV<V> d;
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return hn::Mod(x, hn::IfThenElse(hn::Or(hn::Eq(y, hn::Zero(d)), hn::Eq(y, hn::Set(d, -1))), hn::Set(d, 1), y));
  } else {
    // A quotient this small is right or one too large, and a fused multiply-add leaves the rest unrounded.
    const V quotient = hn::Floor(hn::Abs(hn::Div(x, y)));
    const V rest = hn::NegMulAdd(quotient, hn::Abs(y), hn::Abs(x));
    const V size = hn::IfThenElse(hn::Lt(rest, hn::Zero(d)), hn::Add(rest, hn::Abs(y)), rest);
    const auto isGood = hn::And(hn::Lt(quotient, hn::Set(d, HWY_NATIVE_FMA ? 1 << 22 : 0)), hn::IsFinite(y));
    return orExactly(isGood, hn::CopySign(size, x), x, y, ::fmod);
  }
}

/// With y's sign.
template <typename V>
HWY_INLINE V flooredRemainderOf(V x, V y) {
  const V zero = hn::Zero(hn::DFromV<V>());
  const V rest = remainderOf(x, y);
  return hn::IfThenElse(hn::AndNot(hn::Eq(rest, zero), hn::Xor(hn::Gt(rest, zero), hn::Gt(y, zero))), hn::Add(rest, y),
                        rest);
}

/// Truncated, 0 for a divisor of 0, and wrapping for the lowest integer over -1.
template <typename V>
HWY_INLINE V wholeQuotientOf(V x, V y) {
  const hn::DFromV<V> d;
  const auto isTrapping = hn::Or(hn::Eq(y, hn::Zero(d)), hn::Eq(y, hn::Set(d, -1)));
  return hn::IfThenElse(isTrapping, hn::Mul(x, y), hn::Div(x, hn::IfThenElse(isTrapping, hn::Set(d, 1), y)));
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
