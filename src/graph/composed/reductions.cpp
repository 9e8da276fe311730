#include "ops/declarable/reductions.h"

#include <numbers>

#include "graph/composed/composed.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"

namespace sd::graph {
namespace {

using enum DataType;

// The axes of a call, to reduce any term over.
class Axes {
 public:
  /// The axes are the input at `position`, or else the integer arguments.
  explicit Axes(const Use& u, size_t position = 1)
      : input_(u.optional(position)), args_(ops::ReduceArgs::from(u.args)) {}

  Axes keeping(bool keepDims = true) const {
    Axes copy = *this;
    copy.args_.keepDims = keepDims;
    return copy;
  }
  /// For ops whose second flag means something else.
  Axes allIfNone() const {
    Axes copy = *this;
    copy.args_.noopWithEmptyAxes = false;
    return copy;
  }
  Axes preferringLast() const {
    Axes copy = *this;
    copy.args_.lastIndex = true;
    return copy;
  }

  Term of(const ops::OpDef& op, Term x) const { return x.applyAll(op, 1, {input_}, args_.encode())[0]; }
  Term sum(Term x) const { return of(ops::reduce_sum::kDef, x); }
  Term mean(Term x) const { return of(ops::reduce_mean::kDef, x); }
  Term max(Term x) const { return of(ops::reduce_max::kDef, x); }
  Term min(Term x) const { return of(ops::reduce_min::kDef, x); }
  Term norm(Term x) const { return of(ops::reduce_norm2::kDef, x); }
  Term count(Term condition) const { return sum(condition.cast(INT64)); }
  Term any(Term x) const { return max(x.cast(BOOL)); }
  Term all(Term x) const { return min(x.cast(BOOL)); }

 private:
  Term input_;
  ops::ReduceArgs args_;
};

Term abs(Term x) { return x.apply<ops::abs>(); }
Term log(Term x) { return x.apply<ops::log>(); }
Term negated(Term x) { return x.apply<ops::neg>(); }
Term isZero(Term x) { return x.equals(x.scalar(0)); }

// Not from the float arguments, as ReduceArgs would have it: they are the condition's.
Axes conditionAxes(const Use& u) { return Axes(u).keeping(u.args.b(0, false)); }
Axes pairAxes(const Use& u) { return Axes(u, 2).keeping(u.args.b(0, false)); }
Term condition(const Use& u) { return meetsCondition(u[0], u.args.t(0), u.args.t(1), u.args.t(2)); }

Term variance(const Axes& axes, Term x, bool corrected) {
  const Term wide = x.widened();
  const Term mean = axes.keeping().mean(wide);
  const Term biased = axes.mean((wide - mean).apply<ops::square>());
  if (!corrected) return biased.castLike(x);
  const Term count = (x.apply<ops::size>() / mean.apply<ops::size>()).castLike(wide);
  return (biased * (count / (count - 1).max(count.scalar(1)))).castLike(x);
}

Term varianceOf(const Use& u, bool correctedByDefault) {
  return variance(Axes(u).allIfNone(), u[0], u.args.b(1, u.args.t(1, correctedByDefault ? 1 : 0) != 0));
}

Term logSumExp(const Use& u) {
  const Axes axes(u);
  const Term peak = axes.keeping().max(u[0]);
  const Term shift = peak.apply<ops::isfinite>().choose(peak, peak.scalar(0));
  return log(axes.sum((u[0] - shift).apply<ops::exp>())) + axes.max(shift);
}

Term entropy(const Use& u) { return negated(Axes(u).sum(u[0] * log(u[0]))); }

Term indexWhere(const Axes& axes, Term condition) {
  const Term index = axes.of(ops::argmax::kDef, condition.cast(INT32));
  return axes.any(condition).choose(index, index.scalar(-1));
}

Term cosine(const Use& u) {
  const Axes axes = pairAxes(u);
  return axes.sum(u[0] * u[1]) / (axes.norm(u[0]) * axes.norm(u[1]));
}

Term clipByNorm(const Use& u) {
  const Term limit = u.number(1, 0, 1, u[0]);
  const Term squares = Axes(u, 2).keeping().of(ops::reduce_sqnorm::kDef, u[0]);
  return u[0] * (limit / squares.max(limit * limit).apply<ops::sqrt>());
}

Term standardize(const Use& u) {
  if (!u.optional(1) && !u.args.iArgs.empty()) return u[0].apply<ops::layer_norm>({}, {.iArgs = u.args.iArgs});
  const Axes axes = Axes(u).keeping();
  return divideOrZero(u[0] - axes.mean(u[0]), variance(axes, u[0], false).apply<ops::sqrt>());
}

// The first maximum along the axes.
Term isMax(const Use& u) {
  const Axes axes = Axes(u).keeping();
  const Term places = u[0].apply<ops::size>().count().reshape({u[0].sizes()});
  const Term candidates = u[0].equals(axes.max(u[0])).choose(places, u[0].apply<ops::size>());
  return places.equals(axes.min(candidates));
}

#define SD_REDUCTION(NAME, MEANING, FORMULA) \
  {NAME, "x, axes?: " MEANING ". I: axes. B: keepDims", 1, 2, [](const Use& u) -> Results { return FORMULA; }}
#define SD_DISTANCE(NAME, MEANING, FORMULA) \
  {NAME, "x, y, axes?: " MEANING ". I: axes. B: keepDims", 2, 3, [](const Use& u) -> Results { return FORMULA; }}
#define SD_SEARCH(NAME, MEANING, FORMULA)                                                   \
  {NAME, "x, axes?: " MEANING ". I: axes. T: value, epsilon, condition. B: keepDims", 1, 2, \
   [](const Use& u) -> Results { return FORMULA; }}
#define SD_SPREAD(NAME, MEANING, CORRECTED, FORMULA)                                                                 \
  {NAME, "x, axes?: " MEANING ". I: axes. B: keepDims, corrected = " #CORRECTED, 1, 2, [](const Use& u) -> Results { \
     const Term v = varianceOf(u, CORRECTED);                                                                        \
     return FORMULA;                                                                                                 \
   }}

// clang-format off
constexpr ComposedOp kOps[] = {
    SD_REDUCTION("reduce_norm_max", "the largest absolute value", Axes(u).max(abs(u[0]))),
    SD_REDUCTION("amin", "the smallest absolute value", Axes(u).min(abs(u[0]))),
    SD_REDUCTION("amean", "the mean absolute value", Axes(u).mean(abs(u[0]))),
    SD_REDUCTION("argamax", "where the absolute value is largest", Axes(u).of(ops::argmax::kDef, abs(u[0]))),
    SD_REDUCTION("argamin", "where the absolute value is smallest", Axes(u).of(ops::argmin::kDef, abs(u[0]))),
    SD_REDUCTION("reduce_logsumexp", "the logarithm of the sum of exponentials", logSumExp(u)),
    SD_REDUCTION("entropy", "minus the sum of x log(x)", entropy(u)),
    SD_REDUCTION("logentropy", "the logarithm of the entropy", log(entropy(u))),
    SD_REDUCTION("shannonentropy", "the entropy in bits", entropy(u) / std::numbers::ln2),
    SD_REDUCTION("countNonZero", "the number of elements that are not zero", Axes(u).count(u[0].cast(BOOL))),
    SD_REDUCTION("countZero", "the number of zeros", Axes(u).count(isZero(u[0]))),
    SD_REDUCTION("zero_fraction", "the share of zeros", Axes(u).mean(isZero(u[0]).cast(FLOAT32))),
    SD_REDUCTION("any", "whether any is not zero", Axes(u).any(u[0])),
    SD_REDUCTION("all", "whether none is zero", Axes(u).all(u[0])),
    SD_REDUCTION("hasnan", "whether any is NaN", Axes(u).any(u[0].apply<ops::isnan>())),
    SD_REDUCTION("hasinf", "whether any is infinite", Axes(u).any(u[0].apply<ops::isinf>())),
    SD_REDUCTION("moments", "the mean and the variance", (Results{Axes(u).mean(u[0]), variance(Axes(u), u[0], false)})),
    SD_SPREAD("reduce_variance", "the variance", false, v),
    SD_SPREAD("reduce_stdev", "the standard deviation", false, v.apply<ops::sqrt>()),
    SD_SPREAD("var", "the variance", true, v),
    SD_SPREAD("std", "the standard deviation", true, v.apply<ops::sqrt>()),

    SD_SEARCH("match_condition", "how many meet a numbered condition", conditionAxes(u).count(condition(u))),
    SD_SEARCH("first_index", "the first that meets a condition, or -1", indexWhere(conditionAxes(u), condition(u))),
    SD_SEARCH("last_index", "the last that meets a condition, or -1",
              indexWhere(conditionAxes(u).preferringLast(), condition(u))),

    SD_DISTANCE("dot", "the sum of products", pairAxes(u).sum(u[0] * u[1])),
    SD_DISTANCE("manhattan", "the sum of absolute differences", pairAxes(u).sum(abs(u[0] - u[1]))),
    SD_DISTANCE("euclidean", "the distance", pairAxes(u).norm(u[0] - u[1])),
    SD_DISTANCE("cosinesimilarity", "the cosine of their angle", cosine(u)),
    SD_DISTANCE("cosinedistance", "1 less the cosine of their angle", 1 - cosine(u)),
    SD_DISTANCE("jaccarddistance", "1 less the sum of minima over the sum of maxima",
                1 - pairAxes(u).sum(u[0].min(u[1])) / pairAxes(u).sum(u[0].max(u[1]))),
    SD_DISTANCE("hammingdistance", "the share of elements that differ",
                pairAxes(u).mean(u[0].apply<ops::not_equals>({u[1]}).castLike(u[0]))),
    {"equals_with_eps", "x, y, axes?: 1 if all are within epsilon, else 0. I: axes. T: epsilon = 1e-5", 2, 3,
     [](const Use& u) -> Results {
       const double epsilon = u.args.tArgs.empty() ? 1e-5 : u.args.tArgs.back();
       return pairAxes(u).all(abs(u[0] - u[1]) <= epsilon).castLike(u[0]);
     }},

    {"standardize", "x, axes?: x less its mean, over its deviation; 0 where that is 0. I: axes", 1, 2,
     [](const Use& u) -> Results { return standardize(u); }},
    {"clipbynorm", "x, limit?, axes?: scaled down to an L2 norm. T: limit. I: axes", 1, 3,
     [](const Use& u) -> Results { return clipByNorm(u); }},
    {"ismax", "x, axes?: whether each element is the first maximum. I: axes", 1, 2,
     [](const Use& u) -> Results { return isMax(u); }},
};
// clang-format on

}  // namespace

ComposedOps composedReductions() { return kOps; }

}  // namespace sd::graph
