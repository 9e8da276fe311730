#include <cmath>
#include <numbers>

#include "graph/gradients/backward.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/random.h"
#include "ops/declarable/training.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

Term negated(Term x) { return x.apply<ops::neg>(); }
Term squared(Term x) { return x.apply<ops::square>(); }
Term inverseRoot(Term x) { return x.apply<ops::rsqrt>(); }

// Whether every float type holds the bound exactly, so that a clamp's result shows where it has cut.
bool isExact(double bound) { return std::isinf(bound) || (bound == std::trunc(bound) && std::abs(bound) <= 256); }

template <Term (*kSlope)(Term x, Term y)>
void bySlope(Backward& g) {
  (g.dy() * kSlope(g.input(0), g.result())).output();
}
#define SD_SLOPE(OP, SLOPE) \
  {&ops::OP::kDef, bySlope<+[]([[maybe_unused]] Term x, [[maybe_unused]] Term y) { return SLOPE; }>}

void activation(Backward& g) {
  const Activation function = ops::asActivation(g.op(), g.args()).value_or(Activation());
  throughActivation(function, g.dy(), g.result(), [&] { return g.input(0); }).output();
}

void clip(Backward& g) {
  Activation clamp = ops::asActivation(g.op(), g.args()).value_or(Activation());
  bool isFixed = true;
  for (const size_t i : {1, 2}) {
    if (!g.optionalInput(i)) continue;
    const NDArray* bound = g.fixedInput(i);
    isFixed = isFixed && bound != nullptr && bound->lengthOf() == 1;
    if (isFixed) (i == 1 ? clamp.alpha : clamp.beta) = bound->e<float>(0);
  }
  const Term x = g.input(0);
  if (isFixed) return throughActivation(clamp, g.dy(), g.result(), [&] { return x; }).output();
  const auto bound = [&](size_t i, double argument) {
    return g.optionalInput(i) ? g.input(i).reshape({}).castLike(x) : x.scalar(g.args().t(i - 1, argument));
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  g.through(x.max(bound(1, -kInfinity)).min(bound(2, kInfinity)));
}

// Gives the gradient of one of two operands. It has the result's shape already if the other cannot have widened it.
void outputOperand(Backward& g, size_t i, FunctionRef<Term()> gradient) {
  if (!g.wants(i)) return;
  const NDArray* other = g.fixedInput(1 - i);
  const bool isWhole = g.input(0).id() == g.input(1).id() || (other != nullptr && other->isScalar());
  isWhole ? gradient().output(i) : g.outputSummed(i, gradient());
}

template <Term (*kLeft)(Term, Term, Term, Term), Term (*kRight)(Term, Term, Term, Term)>
void pairwise(Backward& g) {
  outputOperand(g, 0, [&] { return kLeft(g.dy(), g.input(0), g.input(1), g.result()); });
  outputOperand(g, 1, [&] { return kRight(g.dy(), g.input(0), g.input(1), g.result()); });
}
// In terms of dz, the operands x and y, and the result z.
#define SD_OPERAND(GRADIENT) \
  (+[](Term dz, [[maybe_unused]] Term x, [[maybe_unused]] Term y, [[maybe_unused]] Term z) { return GRADIENT; })
#define SD_PAIRWISE(OP, LEFT, RIGHT) {&ops::OP::kDef, pairwise<SD_OPERAND(LEFT), SD_OPERAND(RIGHT)>}

// Equal operands share the gradient.
Term ofExtreme(Term dz, Term wins, Term ties) { return wins.choose(dz, where(ties, dz * 0.5)); }

Term ofBase(Term dz, Term x, Term exponent) {
  return dz * exponent * x.apply<ops::Pow>({exponent.equals(x.scalar(0)).choose(exponent, exponent - 1)});
}

void select(Backward& g) {
  const Term zero = g.dy().scalar(0);
  g.outputSummed(1, g.input(0).choose(g.dy(), zero));
  g.outputSummed(2, g.input(0).choose(zero, g.dy()));
}

void passOn(Backward& g) { g.dy().output(); }

// The other type may turn out to be no float, which shows in that it cannot hold a half.
void castLike(Backward& g) {
  const Term x = g.input(0);
  (g.dy().castLike(x) * (g.result().scalar(0.5).castLike(x).equals(x.scalar(0.5))).castLike(x)).output();
}

void dropout(Backward& g) {
  g.refuse(ops::DropoutArgs::kRate, "the rate");
  g.dy().applyAll(g.op(), 2, {g.optionalInput(ops::DropoutArgs::kRate), g.result(1)}, g.args())[0].output();
}

constexpr GradientRule kRules[] = {
    {&ops::identity::kDef, passOn},
    {&ops::copy::kDef, passOn},
    {&ops::dropout_layer::kDef, passOn},
    {&ops::dropout_training::kDef, dropout},
    {&ops::cast::kDef, [](Backward& g) { g.dy().castLike(g.input(0)).output(); }},
    {&ops::cast_like::kDef, castLike},

    {&ops::neg::kDef, [](Backward& g) { negated(g.dy()).output(); }},
    {&ops::log::kDef, [](Backward& g) { (g.dy() / g.input(0)).output(); }},
    SD_SLOPE(abs, x.apply<ops::sign>()),
    SD_SLOPE(square, x + x),
    SD_SLOPE(sqrt, 0.5 / y),
    SD_SLOPE(rsqrt, y / x * -0.5),
    SD_SLOPE(Reciprocal, negated(squared(y))),
    SD_SLOPE(exp, y),
    SD_SLOPE(erf, negated(squared(x)).apply<ops::exp>() * (2 * std::numbers::inv_sqrtpi)),
    SD_SLOPE(sin, x.apply<ops::cos>()),
    SD_SLOPE(cos, negated(x.apply<ops::sin>())),
    SD_SLOPE(tan, 1 + squared(y)),
    SD_SLOPE(asin, inverseRoot(1 - squared(x))),
    SD_SLOPE(acos, negated(inverseRoot(1 - squared(x)))),
    SD_SLOPE(atan, 1 / (1 + squared(x))),
    SD_SLOPE(sinh, x.apply<ops::cosh>()),
    SD_SLOPE(cosh, x.apply<ops::sinh>()),
    SD_SLOPE(asinh, inverseRoot(squared(x) + 1)),
    SD_SLOPE(acosh, inverseRoot(squared(x) - 1)),
    SD_SLOPE(atanh, 1 / (1 - squared(x))),
    SD_SLOPE(log1p, 1 / (x + 1)),
    SD_SLOPE(expm1, x.apply<ops::exp>()),
    SD_SLOPE(softplus, x.apply<ops::sigmoid>()),
    {&ops::elu::kDef,
     [](Backward& g) { (g.input(0) > 0).choose(g.dy(), g.dy() * (g.result() + g.args().t(0, 1))).output(); }},
    {&ops::clipbyvalue::kDef, clip},
    {&ops::relu::kDef, activation},
    {&ops::relu6::kDef, activation},
    {&ops::lrelu::kDef, activation},
    {&ops::sigmoid::kDef, activation},
    {&ops::tanh::kDef, activation},
    {&ops::swish::kDef, activation},
    {&ops::hard_sigmoid::kDef, activation},
    {&ops::hard_swish::kDef, activation},
    {&ops::gelu_erf::kDef, activation},
    {&ops::gelu_tanh::kDef, activation},

    SD_PAIRWISE(add, dz, dz),
    SD_PAIRWISE(subtract, dz, negated(dz)),
    SD_PAIRWISE(multiply, (dz * y), (dz * x)),
    SD_PAIRWISE(divide, dz / y, negated(dz) * z / y),
    SD_PAIRWISE(Pow, ofBase(dz, x, y.castLike(x)), where(x > 0, dz * z * x.apply<ops::log>()).castLike(y)),
    SD_PAIRWISE(maximum, ofExtreme(dz, x > y, x.equals(y)), ofExtreme(dz, y > x, x.equals(y))),
    SD_PAIRWISE(minimum, ofExtreme(dz, x < y, x.equals(y)), ofExtreme(dz, y < x, x.equals(y))),
    SD_PAIRWISE(floormod, dz, (dz * ((z - x) / y).apply<ops::round>())),
    SD_PAIRWISE(tf_atan2, (dz * y / (squared(x) + squared(y))), negated(dz* x / (squared(x) + squared(y)))),
    SD_PAIRWISE(fmod, dz, (dz * ((z - x) / y).apply<ops::round>())),
    SD_PAIRWISE(prelu, (x > 0).choose(dz, (dz * y)), (dz * x.min(x.scalar(0)))),
    {&ops::select::kDef, select},

    {&ops::stop_gradient::kDef},
    {&ops::bitcast::kDef},
    {&ops::sign::kDef},
    {&ops::floor::kDef},
    {&ops::ceil::kDef},
    {&ops::round::kDef},
    {&ops::isnan::kDef},
    {&ops::isinf::kDef},
    {&ops::isfinite::kDef},
    {&ops::equals::kDef},
    {&ops::not_equals::kDef},
    {&ops::less::kDef},
    {&ops::less_equal::kDef},
    {&ops::greater::kDef},
    {&ops::greater_equal::kDef},
    {&ops::randomuniform::kDef},
    {&ops::random_normal::kDef},
    {&ops::random_truncated_normal::kDef},
    {&ops::random_bernoulli::kDef},
};

}  // namespace

Term throughActivation(const Activation& activation, Term dy, Term y, FunctionRef<Term()> input) {
  using enum Activation::Kind;
  const auto [kind, alpha, beta] = activation;
  if (kind == None) return dy;
  const bool fromResult = kind == Sigmoid || kind == Tanh || (kind == LeakyRelu && alpha > 0) ||
                          (kind == Clamp && isExact(alpha) && isExact(beta));
  return dy.apply<ops::activation_gradient>({fromResult ? y : input()},
                                            {.iArgs = {static_cast<int64_t>(kind)}, .tArgs = {alpha, beta}});
}

GradientRules elementwiseGradients() { return kRules; }

}  // namespace sd::graph
