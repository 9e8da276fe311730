#include <cmath>
#include <numbers>

#include "graph/composed/composed.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;
constexpr double kGeluSlope = 1.702;
constexpr double kEpsilon = 1e-5;

Term abs(Term x) { return x.apply<ops::abs>(); }
Term sign(Term x) { return x.apply<ops::sign>(); }
Term square(Term x) { return x.apply<ops::square>(); }
Term exp(Term x) { return x.apply<ops::exp>(); }
Term tanh(Term x) { return x.apply<ops::tanh>(); }
Term sigmoid(Term x) { return x.apply<ops::sigmoid>(); }
Term softplus(Term x) { return x.apply<ops::softplus>(); }
Term negate(Term condition) { return condition.apply<ops::bool_not>(); }
Term clip(Term x, double low, double high) { return x.apply<ops::clipbyvalue>({}, {.tArgs = {low, high}}); }
Term truth(Term x) { return x.cast(DataType::BOOL); }
Term isFinite(Term x) { return x.apply<ops::isfinite>(); }
Term whereElseZero(Term condition, Term x) { return condition.choose(x, x.scalar(0)); }
Term truncated(Term x) { return sign(x) * abs(x).apply<ops::floor>(); }

// As in libnd4j, integers have been truncated by the time that they are rounded down.
Term floorDivide(Term x, Term y) { return (x / y).apply<ops::floor>(); }

// 1.7159 tanh(y) at y = 2x / 3, with 1 - 1 / (1 + |y| + y^2 + 1.41645 y^4) for tanh(|y|).
constexpr double kRationalScale = 1.7159;
constexpr double kRationalQuartic = 1.41645;
Term rationalDivisor(Term y) { return 1 + abs(y) + square(y) + kRationalQuartic * square(square(y)); }

Term rationalTanhSlope(Term x) {
  const Term y = abs(x) * (2.0 / 3);
  return (kRationalScale * 2 / 3) * (1 + 2 * y + 4 * kRationalQuartic * y * square(y)) / square(rationalDivisor(y));
}

// libnd4j cubes the coefficient along with x.
constexpr double kGeluCubic = 0.044715 * 0.044715 * 0.044715;
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
Term preciseGeluTanh(Term x) { return tanh(kGeluScale * (x + kGeluCubic * x * square(x))); }

Term preciseGeluSlope(Term x) {
  const Term t = preciseGeluTanh(x);
  return 0.5 * (1 + t + x * (1 - square(t)) * kGeluScale * (1 + 3 * kGeluCubic * square(x)));
}

Term sigmoidSlope(Term x) {
  const Term s = sigmoid(x);
  return s * (1 - s);
}
Term swishSlope(Term x) { return sigmoid(x) + x * sigmoidSlope(x); }

Term mishSlope(Term x) {
  const Term t = tanh(softplus(x));
  return t + x * (1 - square(t)) * sigmoid(x);
}

Term fold(const Use& u, const ops::OpDef& op) {
  Term result = u[0];
  for (size_t i = 1; i < u.count(); ++i) result = result.applyAll(op, 1, {u[i]})[0];
  return result;
}

Term operand(const Use& u) { return u.number(1, 0, 0, u[0]); }
Term matches(const Use& u) { return meetsCondition(u[0], u.args.t(0), u.args.t(2), u.args.t(3)); }

#define SD_UNARY(NAME, MEANING, FORMULA)                    \
  {NAME, "x: " MEANING, 1, 1, [](const Use& u) -> Results { \
     const Term x = u[0];                                   \
     return FORMULA;                                        \
   }}
#define SD_BINARY(NAME, MEANING, FORMULA)                      \
  {NAME, "x, y: " MEANING, 2, 2, [](const Use& u) -> Results { \
     const Term x = u[0];                                      \
     const Term y = u[1];                                      \
     return FORMULA;                                           \
   }}
// The operand is an input or a float argument.
#define SD_WITH_SCALAR(NAME, MEANING, FORMULA)                           \
  {NAME, "x, s?: " MEANING ". T: s", 1, 2, [](const Use& u) -> Results { \
     const Term x = u[0];                                                \
     const Term s = operand(u);                                          \
     return FORMULA;                                                     \
   }}

// clang-format off
constexpr ComposedOp kOps[] = {
    SD_UNARY("cube", "x x x", (x * x * x)),
    SD_UNARY("oneminus", "1 - x", 1 - x),
    SD_UNARY("timesoneminus", "x (1 - x)", (x * (1 - x))),
    SD_UNARY("round_away", "the nearest whole number, with ties away from zero",
             truncated(x) + truncated((x - truncated(x)).apply<ops::isnan>().choose(x, 2 * (x - truncated(x))))),
    SD_UNARY("erfc", "1 - erf(x)", 1 - x.apply<ops::erf>()),
    SD_UNARY("hardtanh", "x clamped to [-1, 1]", clip(x, -1, 1)),
    SD_UNARY("softsign", "x / (1 + |x|)", x / (1 + abs(x))),
    SD_UNARY("rational_tanh", "a rational function close to 1.7159 tanh(2x / 3)",
             (kRationalScale * sign(x) * (1 - 1 / rationalDivisor(x * (2.0 / 3))))),
    SD_UNARY("rectified_tanh", "max(tanh(x), 0)", tanh(x).apply<ops::relu>()),
    SD_UNARY("selu", "the scaled ELU", (kSeluScale * x.apply<ops::elu>({}, {.tArgs = {kSeluAlpha}}))),
    SD_UNARY("logsigmoid", "log(sigmoid(x))", softplus(x.apply<ops::neg>()).apply<ops::neg>()),
    SD_UNARY("gelu", "x sigmoid(1.702 x)", swish(x, kGeluSlope)),
    SD_UNARY("precise_gelu", "as gelu_tanh, but with (0.044715 x) cubed", 0.5 * x * (1 + preciseGeluTanh(x))),
    SD_UNARY("mish", "x tanh(softplus(x))", (x * tanh(softplus(x)))),
    SD_UNARY("crelu", "relu of x and of -x, joined along the last axis",
             x.concat({x.apply<ops::neg>()}, -1).apply<ops::relu>()),

    SD_UNARY("_tanhderivative", "the slope of tanh", 1 - square(tanh(x))),
    SD_UNARY("hardtanhderivative", "the slope of hardtanh", (abs(x) <= 1).castLike(x)),
    SD_UNARY("_sigmoidderivative", "the slope of sigmoid", sigmoidSlope(x)),
    SD_UNARY("softsignderivative", "the slope of softsign", 1 / square(1 + abs(x))),
    SD_UNARY("tanderivative", "the slope of tan", 1 / square(x.apply<ops::cos>())),
    SD_UNARY("seluderivative", "the slope of selu", (kSeluScale * (x > 0).choose(x.scalar(1), kSeluAlpha * exp(x)))),
    SD_UNARY("hard_sigmoidderivative", "the slope of hard_sigmoid", whereElseZero(abs(x) <= 2.5, x.scalar(0.2))),
    SD_UNARY("rational_tanh_derivative", "the slope of rational_tanh", rationalTanhSlope(x)),
    SD_UNARY("rectified_tanh_derivative", "the slope of rectified_tanh", whereElseZero(x > 0, 1 - square(tanh(x)))),
    SD_UNARY("_swishderivative", "the slope of swish", swishSlope(x)),
    SD_UNARY("cubederivative", "the slope of cube", 3 * square(x)),
    SD_UNARY("_geluderivative", "the slope of gelu", swishSlope(x * kGeluSlope)),
    SD_UNARY("_precise_geluderivative", "the slope of precise_gelu", preciseGeluSlope(x)),
    SD_UNARY("_mishderivative", "the slope of mish", mishSlope(x)),
    SD_WITH_SCALAR("leakyreluderivative", "s below zero, else 1", (x >= 0).choose(x.scalar(1), s)),
    SD_BINARY("sigmoid_bp", "y times the slope of sigmoid at x", (y * sigmoidSlope(x))),

    SD_BINARY("reversesubtract", "y - x", y - x),
    SD_BINARY("reversedivide", "y / x", y / x),
    SD_BINARY("divide_no_nan", "x / y, and 0 where y is 0", divideOrZero(x, y)),
    SD_BINARY("floordiv", "x / y, with floats rounded down and integers toward zero", floorDivide(x, y)),
    SD_BINARY("mod", "what floordiv leaves of x", x - y * floorDivide(x, y)),
    SD_BINARY("truncatediv", "x / y, with both and the result rounded toward zero",
              truncated(truncated(x) / truncated(y))),
    SD_BINARY("remainder", "x less the nearest multiple of y", x - y * (x / y).apply<ops::round>()),
    SD_BINARY("squaredsubtract", "the square of x - y", square(x - y)),
    SD_BINARY("amax_pairwise", "the one that is further from zero", (abs(x) > abs(y)).choose(x, y)),
    SD_BINARY("amin_pairwise", "the one that is nearer to zero", (abs(x) < abs(y)).choose(x, y)),
    SD_BINARY("eps", "whether they are within 1e-5", abs(x - y) <= kEpsilon),
    SD_BINARY("and", "whether neither is zero", (truth(x) & truth(y))),
    SD_BINARY("or", "whether either is not zero", truth(x).apply<ops::boolean_or>({truth(y)})),
    SD_BINARY("xor", "whether just one is zero", truth(x).apply<ops::boolean_xor>({truth(y)})),
    SD_BINARY("assign", "y in x's shape and type", y.castLike(x).broadcastTo({x.sizes()})),
    {"axpy", "x, y: alpha x + y. T: alpha = 1", 2, 2,
     [](const Use& u) -> Results { return u[0] * u.args.t(0, 1) + u[1]; }},

    SD_WITH_SCALAR("step", "1 where x is above s, else 0", (x > s).castLike(x)),
    SD_WITH_SCALAR("thresholdedrelu", "x where it is above s, else 0", whereElseZero(x > s, x)),
    SD_WITH_SCALAR("replace_nans", "s in place of NaN", x.apply<ops::isnan>().choose(s, x)),
    SD_WITH_SCALAR("log_x", "the logarithm to the base s", x.apply<ops::log>() / s.apply<ops::log>()),
    {"setrange", "x: x, which lies in [0, 1], moved to another range unless it lies there. T: low = 0, high = 1", 1, 1,
     [](const Use& u) -> Results {
       const double low = u.args.t(0, 0);
       const double high = u.args.t(1, 1);
       const Term moved = low == 0 && high == 1 ? sigmoid(u[0]) : u[0] * (high - low);
       return ((u[0] >= low) & (u[0] <= high)).choose(u[0], moved.apply<ops::floor>() + low);
     }},

    {"match_condition_transform", "x: where it meets a numbered condition. T: value, epsilon, condition", 1, 1,
     [](const Use& u) -> Results { return meetsCondition(u[0], u.args.t(0), u.args.t(1), u.args.t(2)); }},
    {"cas", "x: a number where x meets a condition. T: value, replacement, epsilon, condition", 1, 1,
     [](const Use& u) -> Results { return matches(u).choose(u[0].scalar(u.args.t(1)), u[0]); }},
    {"car", "x, y: y where x meets a condition. T: value, unused, epsilon, condition", 2, 2,
     [](const Use& u) -> Results { return matches(u).choose(u[1], u[0]); }},

    {"mergeadd", "arrays: their sum", 1, kAnyNumber, [](const Use& u) -> Results { return fold(u, ops::add::kDef); }},
    {"mergeavg", "arrays: their mean", 1, kAnyNumber,
     [](const Use& u) -> Results { return fold(u, ops::add::kDef) / static_cast<double>(u.count()); }},
    {"mergemax", "arrays: their maximum", 1, kAnyNumber,
     [](const Use& u) -> Results { return fold(u, ops::maximum::kDef); }},
};
// clang-format on

}  // namespace

ComposedOps composedElementwise() { return kOps; }

Term divideOrZero(Term a, Term b) {
  // Dividing by 1 instead keeps NaN out of the gradient.
  const Term usable = negate(b.equals(b.scalar(0)));
  return whereElseZero(usable, a / usable.choose(b, b.scalar(1)));
}

Term meetsCondition(Term x, double value, double epsilon, double condition) {
  switch (convertElement<int>(condition)) {
    case 0: return abs(x - value) <= epsilon;
    case 1: return abs(x - value) > epsilon;
    case 2: return x < value;
    case 3: return x > value;
    case 4: return x <= value;
    case 5: return x >= value;
    case 6: return abs(x) < value;
    case 7: return abs(x) > value;
    case 8: return x.apply<ops::isinf>();
    case 9: return x.apply<ops::isnan>();
    case 10: return x.equals(x.scalar(value));
    case 11: return negate(x.equals(x.scalar(value)));
    case 12: return abs(x) >= value;
    case 13: return abs(x) <= value;
    case 14: return isFinite(x);
    case 15: return negate(isFinite(x));
    default: throw badArgument("there is no condition {}", condition);
  }
}

}  // namespace sd::graph
