#include <numbers>

#include "graph/composed/composed.h"
#include "ops/common/rules.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/indexing.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

enum class Reduction { None, Sum, MeanByWeight, MeanByCount };

Term log(Term x) { return x.apply<ops::log>(); }
Term negated(Term x) { return x.apply<ops::neg>(); }
Term sum(Term x) { return x.reduce<ops::reduce_sum>(); }
Term sumAlong(Term x, int64_t axis) { return x.apply<ops::reduce_sum>({}, {.iArgs = {axis}}); }

Term weighted(const Use& u, Term losses) {
  const Reduction how = ops::enumArgument(u.args, 0, Reduction::MeanByCount, "the reduction");
  const Term weights = u[1].castLike(losses).alongAxis(0, losses).broadcastTo({losses.sizes()});
  if (how == Reduction::None) return losses * weights;
  const Term total = sum(losses * weights);
  if (how == Reduction::Sum) return total;
  // Halves cannot count far.
  const Term wide = total.widened();
  const Term shares = how == Reduction::MeanByWeight ? weights : weights.cast(DataType::BOOL);
  return divideOrZero(wide, sum(shares.castLike(wide))).castLike(total);
}

Term huber(Term error, double delta) {
  const Term size = error.apply<ops::abs>();
  const Term inner = size.min(size.scalar(delta));
  return 0.5 * inner * inner + delta * (size - inner);
}

Term smoothed(Term labels, double smoothing, Term classes) {
  return smoothing == 0 ? labels : labels * (1 - smoothing) + smoothing / classes.castLike(labels);
}

Term crossEntropy(Term logits, Term labels, int64_t axis) {
  return negated(sumAlong(labels * logits.apply<ops::log_softmax>({}, {.iArgs = {axis}}), axis));
}

Term poisson(const Use& u, Term logRate, Term count) {
  const Term loss = logRate.apply<ops::exp>() - count * logRate;
  if (u.args.i(1, 0) == 0) return loss;
  // Stirling's formula for the logarithm of the count's factorial.
  return loss + (count * log(count) - count + 0.5 * log(2 * std::numbers::pi * count));
}

// libnd4j's sum over all pairs of errors within a row comes to four times their corrected variance.
Term pairwiseSquares(const Use& u, Term error) {
  const Term rows = error.reshape({error.size(0), -1});
  const Term losses = 4 * u.call("var", {rows}, {.iArgs = {1}});
  return losses.reshape({error.size(0), error.sizes(1) * 0 + 1});
}

Results sparseCrossEntropy(const Use& u) {
  const Term picked = u[1].apply<ops::log_softmax>().apply<ops::gather_elements>({u[0].expand({-1})}, {.iArgs = {-1}});
  return negated(picked.squeeze({-1}));
}

// p is the prediction, and y the label.
#define SD_LOSS(NAME, MEANING, ARGUMENTS, FORMULA)                                                                \
  {NAME, "predictions, weights, labels: " MEANING ". I: reduction" ARGUMENTS, 3, 3, [](const Use& u) -> Results { \
     const Term p = u[0];                                                                                         \
     const Term y = u[2].castLike(p);                                                                             \
     return weighted(u, FORMULA);                                                                                 \
   }}

// clang-format off
constexpr ComposedOp kOps[] = {
    SD_LOSS("absolute_difference_loss", "the absolute error", "", (p - y).apply<ops::abs>()),
    SD_LOSS("mean_sqerr_loss", "the squared error", "", (p - y).apply<ops::square>()),
    SD_LOSS("mean_pairwssqerr_loss", "the squared error of differences within a row", "", pairwiseSquares(u, p - y)),
    SD_LOSS("huber_loss", "half the squared error up to delta, and linear beyond", ". T: delta",
            huber(p - y, u.args.t(0))),
    SD_LOSS("hinge_loss", "the hinge loss for labels of 0 and 1", "", (1 - (2 * y - 1) * p).apply<ops::relu>()),
    SD_LOSS("log_loss", "the cross entropy of probabilities", ". T: epsilon = 0",
            negated(y * log(p + u.args.t(0, 0))) - (1 - y) * log(1 - p + u.args.t(0, 0))),
    SD_LOSS("log_poisson_loss", "the Poisson loss of log rates", ", full", poisson(u, p, y)),
    SD_LOSS("cosine_distance_loss", "1 less their dot product", ", axis",
            1 - (p * y).reduce<ops::reduce_sum>({u.args.i(1)})),
    SD_LOSS("sigm_cross_entropy_loss", "the cross entropy of each logit", ". T: smoothing = 0",
            p.apply<ops::softplus>() - p * smoothed(y, u.args.t(0, 0), p.scalar(2))),
    SD_LOSS("softmax_cross_entropy_loss", "the cross entropy of each row of logits", ". T: smoothing = 0",
            crossEntropy(p, smoothed(y, u.args.t(0, 0), p.size(1)), -1).expand({-1})),
    {"softmax_cross_entropy_loss_with_logits", "logits, labels: the cross entropy along an axis. I: axis = -1", 2, 2,
     [](const Use& u) -> Results { return crossEntropy(u[0], u[1].castLike(u[0]), u.args.i(0, -1)); }},
    {"sparse_softmax_cross_entropy_loss_with_logits", "classes, logits: the cross entropy of each row", 2, 2,
     sparseCrossEntropy},
    {"l2_loss", "x: half its sum of squares", 1, 1,
     [](const Use& u) -> Results { return 0.5 * u[0].reduce<ops::reduce_sqnorm>(); }},
};
// clang-format on

}  // namespace

ComposedOps composedLosses() { return kOps; }

}  // namespace sd::graph
