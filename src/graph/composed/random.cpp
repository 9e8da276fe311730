#include "ops/declarable/random.h"

#include "graph/composed/composed.h"
#include "ops/common/rules.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

// 1 with the chance T0, else 0, like x. libnd4j's seed 0 means none.
Term kept(const Use& u, Term shape) {
  ops::OpArgs args{.tArgs = {u.args.t(0)}};
  if (u.args.i(0, 0) != 0) args.iArgs = {u.args.i(0)};
  return shape.apply<ops::random_bernoulli>({u[0].scalar(0)}, args);
}

Results dropout(const Use& u) {
  const Term mask = kept(u, u.optional(1) ? u[1] : u[0].sizes());
  return u[0] * mask * (u.args.t(0) > 0 ? 1 / u.args.t(0) : 0);
}

Results alphaDropout(const Use& u) {
  const Term values = kept(u, u[0].sizes()).cast(DataType::BOOL).choose(u[0], u[0].scalar(u.args.t(3)));
  return values * u.args.t(1) + u.args.t(2);
}

Results binomial(const Use& u) {
  ops::OpArgs args = u.args;
  args.tArgs = {u.args.t(1)};
  const int64_t trials = ops::inRange(convertElement<int64_t>(u.args.t(0)), 0, 1 << 20, "the number of trials");
  const Term draws = u[0].vector({trials, u.integers(0)}).apply<ops::random_bernoulli>({}, args);
  return draws.apply<ops::reduce_sum>({}, {.iArgs = {0}});
}

Results exponential(const Use& u) {
  ops::OpArgs args = u.args;
  args.tArgs.clear();
  return (1 - u[0].apply<ops::randomuniform>({}, args)).apply<ops::log>() / -u.args.t(0, 1);
}

// clang-format off
constexpr ComposedOp kOps[] = {
    {"dropout", "x, maskShape?: each element over keep with that chance, and else 0. T: keep. I: seed", 1, 2, dropout},
    {"dropout_inverted", "x: each element over keep with that chance, and else 0. T: keep", 1, 1, dropout},
    {"dropout_unscaled", "x: each element with the chance keep, and else 0. T: keep", 1, 1,
     [](const Use& u) -> Results { return u[0] * kept(u, u[0].sizes()); }},
    {"alpha_dropout", "x: a x + b, with a fixed value for a dropped x. T: keep, a, b, value", 1, 1, alphaDropout},
    {"distribution_binomial", "shape: counts of successes. T: trials, chance. I: seed. D: type", 1, 1, binomial},
    {"distribution_lognormal", "shape: exponentials of normal floats. T: mean, deviation. I: seed. D: type", 1, 1,
     [](const Use& u) -> Results { return u[0].apply<ops::random_normal>({}, u.args).apply<ops::exp>(); }},
    {"random_exponential", "shape: waiting times. T: rate = 1. I: seed. D: type", 1, 1, exponential},
};
// clang-format on

}  // namespace

ComposedOps composedRandom() { return kOps; }

}  // namespace sd::graph
