#include <cmath>
#include <numbers>
#include <utility>

#include "helpers/cpu/simd/elementwise_routines.h"

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/simd/unary_routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "helpers/cpu/simd/double_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
namespace {
using enum Unary;

// Highway's sine and cosine are accurate up to here.
constexpr double kLargestAngle = 39000;
// Past these, an exponential or a square overflows on the way in f32.
constexpr double kLargestExponent = 88;
constexpr double kLargestRoot = 1e18;

// Taylor's series around the nearest of evenly spaced points. Its terms are Hermite polynomials.
class WideErf {
 public:
  static const WideErf& instance() {
    static const WideErf table;
    return table;
  }

  Doubles operator()(Doubles x) const {
    const auto c = [&](double value) HWY_ATTR { return constantLike(x, value); };
    const Doubles size = hn::IfThenElse(hn::Lt(hn::Abs(x), c(kEnd)), hn::Abs(x), c(kEnd));
    const Doubles steps = hn::Round(hn::Mul(size, c(kPerUnit)));
    const auto index = hn::ConvertTo(hn::RebindToSigned<decltype(kDoubles)>(), steps);
    const Doubles at = hn::Mul(steps, c(1.0 / kPerUnit));
    const Doubles gap = hn::Sub(size, at);
    Doubles earlier = c(0);
    Doubles term = gap;
    Doubles sum = gap;
    SD_UNROLL
    for (int n = 1; n < 7; ++n) {
      const Doubles inner = hn::MulAdd(hn::Mul(earlier, c(n - 1)), hn::Mul(gap, c(1.0 / n)), hn::Mul(at, term));
      earlier = std::exchange(term, hn::Mul(inner, hn::Mul(gap, c(-2.0 / (n + 1)))));
      sum = hn::Add(sum, term);
    }
    const Doubles result =
        hn::MulAdd(sum, hn::GatherIndex(kDoubles, slopes_, index), hn::GatherIndex(kDoubles, values_, index));
    return hn::IfThenElse(hn::IsNaN(x), x, hn::CopySignToAbs(result, x));
  }

 private:
  static constexpr int kPerUnit = 128;
  static constexpr int kEnd = 6;

  WideErf() {
    for (int i = 0; i <= kPerUnit * kEnd; ++i) {
      const double x = static_cast<double>(i) / kPerUnit;
      values_[i] = std::erf(x);
      slopes_[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
  }

  double values_[kPerUnit * kEnd + 1];
  double slopes_[kPerUnit * kEnd + 1];
};

using simd::HWY_NAMESPACE::erf;
HWY_INLINE Doubles erf(Doubles x) { return WideErf::instance()(x); }

HWY_FLATTEN void activateFloats(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  withActivation(layout.activation, [&](const auto& function)
                                        HWY_ATTR { mapBlock<float, float>(layout, arrays, rows, columns, function); });
}

HWY_INLINE Doubles activateWide(const Activation& activation, Doubles x) {
  const auto c = [&](double value) HWY_ATTR { return constantLike(x, value); };
  const auto logistic = [&](Doubles top, Doubles of) HWY_ATTR { return hn::Div(top, hn::Add(c(1), exp(hn::Neg(of)))); };
  const auto ramp = [&]() HWY_ATTR {
    return smaller(larger(hn::MulAdd(x, c(activation.alpha), c(activation.beta)), c(0)), c(1));
  };
  using Kind = Activation::Kind;
  switch (activation.kind) {
    case Kind::None: break;
    case Kind::Clamp: return smaller(larger(x, c(activation.alpha)), c(activation.beta));
    case Kind::LeakyRelu: return hn::IfThenElse(hn::Lt(x, c(0)), hn::Mul(x, c(activation.alpha)), x);
    case Kind::Sigmoid: return logistic(c(1), x);
    case Kind::Tanh: return within(x, kLargestRoot, hn::Tanh(kDoubles, x), ::tanh);
    case Kind::Swish: return logistic(x, x);
    case Kind::HardSigmoid: return ramp();
    case Kind::HardSwish: return hn::Mul(x, ramp());
    case Kind::Gelu:
      // Far below zero, 1 + erf would lose its digits.
      return within(x, -3, HUGE_VAL,
                    hn::Mul(x, hn::MulAdd(erf(hn::Mul(x, c(std::numbers::sqrt2 / 2))), c(0.5), c(0.5))),
                    [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; });
    case Kind::GeluTanh:
      return logistic(x, hn::Mul(hn::Mul(x, c(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi)),
                                 hn::MulAdd(hn::Mul(x, x), c(0.044715), c(1))));
  }
  return x;
}

HWY_FLATTEN void activateDoubles(const BlockLayout& layout, const BlockArrays& arrays, int64_t rows, int64_t columns) {
  const Activation activation = layout.activation;
  mapBlock<double, double>(layout, arrays, rows, columns,
                           [&](Doubles x) HWY_ATTR { return activateWide(activation, x); });
}

// Highway's logarithm is defined for positive finite numbers only.
template <typename V>
HWY_INLINE V logarithm(V x) {
  const hn::DFromV<V> d;
  const auto isPositive = hn::Gt(x, hn::Zero(d));
  const V edge = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(hn::Inf(d)), hn::IfThenElse(isPositive, x, hn::NaN(d)));
  return hn::IfThenElse(hn::And(isPositive, hn::Lt(x, hn::Inf(d))), hn::Log(d, x), edge);
}

template <typename V>
HWY_INLINE V exponentialLessOne(V x) {
  const V raised = larger(x, constantLike(x, -80));
  return within(raised, kLargestExponent, hn::Expm1(hn::DFromV<V>(), raised), ::expm1);
}

template <typename V>
HWY_INLINE V softplus(V x) {
  return hn::Add(larger(x, constantLike(x, 0)), hn::Log1p(hn::DFromV<V>(), exp(hn::Neg(hn::Abs(x)))));
}

template <typename V>
HWY_INLINE V hyperbolicCosine(V x) {
  const V power = exp(hn::Abs(x));
  return hn::MulAdd(power, constantLike(x, 0.5), hn::Div(constantLike(x, 0.5), power));
}

template <typename V>
HWY_INLINE V tangent(V x) {
  V sine;
  V cosine;
  hn::SinCos(hn::DFromV<V>(), x, sine, cosine);
  return hn::Div(sine, cosine);
}

// In terms of a vector x and its tag d.
#define SD_MAP(RESULT)                                       \
  mapping<T, T>([](hn::Vec<hn::ScalableTag<T>> x) HWY_ATTR { \
    [[maybe_unused]] const hn::ScalableTag<T> d;             \
    return RESULT;                                           \
  })

template <typename T>
BlockRoutine* chooseForSigned(Unary function) {
  switch (function) {
    case Negate: return SD_MAP(hn::Neg(x));
    case Abs: return SD_MAP(hn::Abs(x));
    case Square: return SD_MAP(hn::Mul(x, x));
    case Sign:
      return SD_MAP(hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Set(d, 1),
                                   hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, -1), x)));
    default: return nullptr;
  }
}

template <typename T>
BlockRoutine* chooseForFloating(Unary function) {
  switch (function) {
    case Activate: return std::is_same_v<T, float> ? activateFloats : activateDoubles;
    case Elu:
      return mapping<T, T, T>([](auto x, auto alpha) HWY_ATTR {
        const auto zero = constantLike(x, 0);
        return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(alpha, exponentialLessOne(hn::Min(x, zero))), x);
      });
    case IsNan: return SD_MAP(asBools<T>(hn::IsNaN(x)));
    case IsInf: return SD_MAP(asBools<T>(hn::IsInf(x)));
    case IsFinite: return SD_MAP(asBools<T>(hn::IsFinite(x)));
    case Floor: return SD_MAP(hn::Floor(x));
    case Ceil: return SD_MAP(hn::Ceil(x));
    case Round: return SD_MAP(hn::Round(x));
    case Sqrt: return SD_MAP(hn::Sqrt(x));
    case Rsqrt: return SD_MAP(hn::Div(hn::Set(d, 1), hn::Sqrt(x)));
    case Reciprocal: return SD_MAP(hn::Div(hn::Set(d, 1), x));
    case Exp: return SD_MAP(exp(x));
    case Expm1: return SD_MAP(exponentialLessOne(x));
    case Log: return SD_MAP(logarithm(x));
    case Log1p: return SD_MAP(within(x, -0.999999, kLargestRoot, hn::Log1p(d, x), ::log1p));
    case Erf: return SD_MAP(erf(x));
    case Sin: return SD_MAP(within(x, kLargestAngle, hn::Sin(d, x), ::sin));
    case Cos: return SD_MAP(within(x, kLargestAngle, hn::Cos(d, x), ::cos));
    case Tan: return SD_MAP(within(x, kLargestAngle, tangent(x), ::tan));
    case Asin: return SD_MAP(within(x, 1, hn::Asin(d, x), ::asin));
    case Acos: return SD_MAP(within(x, 1, hn::Acos(d, x), ::acos));
    case Atan: return SD_MAP(within(x, kLargestRoot, hn::Atan(d, x), ::atan));
    case Sinh: return SD_MAP(within(x, kLargestExponent, hn::Sinh(d, x), ::sinh));
    case Asinh: return SD_MAP(within(x, kLargestRoot, hn::Asinh(d, x), ::asinh));
    case Acosh: return SD_MAP(within(x, 1, kLargestRoot, hn::Acosh(d, x), ::acosh));
    case Atanh: return SD_MAP(within(x, 0.999, hn::Atanh(d, x), ::atanh));
    case Cosh: return SD_MAP(within(x, kLargestExponent, hyperbolicCosine(x), ::cosh));
    case Softplus: return SD_MAP(softplus(x));
    default: return chooseForSigned<T>(function);
  }
}

#undef SD_MAP

}  // namespace

BlockRoutine* chooseUnary(Unary function, DataType type) {
  switch (type) {
    case DataType::FLOAT32: return chooseForFloating<float>(function);
    case DataType::DOUBLE: return chooseForFloating<double>(function);
    case DataType::INT32: return chooseForSigned<int32_t>(function);
    case DataType::INT64: return chooseForSigned<int64_t>(function);
    case DataType::BOOL:
      if (function != Not) return nullptr;
      return mapping<uint8_t, uint8_t>([](auto x) HWY_ATTR { return hn::SaturatedSub(constantLike(x, 1), x); });
    default: return nullptr;
  }
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {

BlockRoutine* unaryRoutine(Isa isa, Unary function, DataType type) {
  return SD_FOR_ISA(isa, chooseUnary)(function, type);
}

}  // namespace sd::cpu
#endif
