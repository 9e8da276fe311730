#include "ops/declarable/reductions.h"

#include "graph/gradients/backward.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

// A reduction's arrays, all of which broadcast to x.
struct Reduction {
  explicit Reduction(Backward& g) : g(g), x(g.input(0)) {
    args = ops::ReduceArgs::from(g.args());
    args.keepDims = true;
    axes = g.optionalInput(1);
    if (&g.op() == &ops::global_avgpool::kDef || &g.op() == &ops::global_maxpool::kDef) {
      args = {.keepDims = true, .noopWithEmptyAxes = true};
      axes = x.sizes().sizes().count().slice(0, 2);
    }
    // Only the shape of this sum is read, so it is never computed.
    kept = over<ops::reduce_sum>(x).sizes();
    dy = g.dy().reshape({kept});
  }

  template <typename Op>
  Term over(Term values) const {
    return values.apply<Op>({axes}, args.encode());
  }
  Term y() const { return g.result().reshape({kept}); }

  Backward& g;
  Term x;
  ops::ReduceArgs args;
  Term axes;
  Term kept;
  Term dy;
};

void sum(Backward& g) {
  const Reduction r(g);
  r.dy.broadcastTo({r.x.sizes()}).output();
}

void mean(Backward& g) {
  const Reduction r(g);
  const Term count = (r.x.sizes().product() / r.kept.product()).reshape({});
  // Halves cannot hold every count.
  (r.dy * (1 / count.cast(DataType::DOUBLE)).castLike(r.dy)).broadcastTo({r.x.sizes()}).output();
}

// Equal extremes share the gradient.
void extreme(Backward& g) {
  const Reduction r(g);
  const Term hits = r.x.equals(r.y()).castLike(r.x);
  (hits * (r.dy / r.over<ops::reduce_sum>(hits))).output();
}

// The product of the others, which is not y / x where x is zero.
void product(Backward& g) {
  const Reduction r(g);
  const Term zeros = r.x.equals(r.x.scalar(0)).castLike(r.x);
  const Term factors = r.x + zeros;
  where(r.over<ops::reduce_sum>(zeros).equals(zeros), r.dy * r.over<ops::reduce_prod>(factors) / factors).output();
}

void absoluteSum(Backward& g) { (g.input(0).apply<ops::sign>() * Reduction(g).dy).output(); }
void squareSum(Backward& g) { (g.input(0) * (Reduction(g).dy * 2)).output(); }

void length(Backward& g) {
  const Reduction r(g);
  (r.x * where(r.y() > 0, r.dy / r.y())).output();
}

void runningSum(Backward& g) {
  ops::OpArgs args = g.args();
  args.iArgs.resize(std::max<size_t>(args.iArgs.size(), 2));
  args.iArgs[1] = args.iArgs[1] == 0;
  g.dy().apply<ops::cumsum>(g.inputsFrom(1), args).output();
}

constexpr GradientRule kRules[] = {
    {&ops::reduce_sum::kDef, sum},
    {&ops::reduce_mean::kDef, mean},
    {&ops::global_avgpool::kDef, mean},
    {&ops::reduce_max::kDef, extreme},
    {&ops::reduce_min::kDef, extreme},
    {&ops::global_maxpool::kDef, extreme},
    {&ops::reduce_prod::kDef, product},
    {&ops::reduce_norm1::kDef, absoluteSum},
    {&ops::reduce_norm2::kDef, length},
    {&ops::reduce_sqnorm::kDef, squareSum},
    {&ops::cumsum::kDef, runningSum},
    {&ops::argmax::kDef},
    {&ops::argmin::kDef},
};

}  // namespace

GradientRules reductionGradients() { return kRules; }

}  // namespace sd::graph
