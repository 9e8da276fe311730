#include "formats/onnx/attending.h"

#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

// [B,H,S,X] as matrices [B, key heads, the query heads of each, S, X]. For a single token, the heads that share keys
// become the rows of one matrix, so that those keys are read once.
Term grouped(const Attention& a, Term x) {
  const Term group = x.size(1) / a.keys.size(1);
  const Term tokens = x.size(2);
  const Term stacked = tokens.equals(tokens.scalar(1)).choose(group, tokens.scalar(1));
  return x.reshape({x.size(0), a.keys.size(1), group / stacked, stacked * tokens, x.size(3)});
}
Term ungrouped(const Attention& a, Term x) { return x.reshape({a.scoreShape().slice(0, 0, 3), x.size(4)}); }

Term defaultScale(const Attention& a) { return a.queries.size(3).cast(DataType::DOUBLE).apply<ops::rsqrt>(); }

Term fused(const Attention& a) {
  const auto spread = [&](Term x) { return x ? grouped(a, x.broadcastTo({a.scoreShape()})) : x; };
  const Term queries = a.scale != 0 ? a.queries : a.queries * defaultScale(a).castLike(a.queries);
  const ops::AttentionArgs args{.scale = a.scale != 0 ? a.scale : 1, .fillsWhere = false, .zeroesNanRows = true};
  return ungrouped(a, grouped(a, swapHeads(queries))
                          .apply<ops::attention>(
                              {a.keys.permute({0, 1, 3, 2}).expand({2}), a.values.expand({2}), spread(a.bias),
                               spread(a.visible), a.visible ? queries.scalar(kNever) : Term(), spread(a.secondBias)},
                              args.encode()));
}

Term stepByStep(const Attention& a) {
  using enum Attention::Stage;
  const auto reach = [&](Attention::Stage stage, Term x) { return a.visit ? a.visit(stage, x) : x; };
  const Term products =
      grouped(a, swapHeads(a.queries.widened()))
          .apply<ops::matmul>({a.keys.widened().expand({2})}, ops::MatmulArgs{.transposeY = true}.encode());
  Term x = ungrouped(a, products);
  x = reach(Scaled, a.scale != 0 ? x * a.scale : x * defaultScale(a).castLike(x));
  x = reach(Capped, a.softcap > 0 ? (x / a.softcap).apply<ops::tanh>() * a.softcap : x);
  for (const Term& bias : {a.bias, a.secondBias}) x = bias ? x + bias.castLike(x) : x;
  x = reach(Masked, a.visible ? a.visible.choose(x, x.scalar(kNever)) : x);
  if (a.sink) x = x.concat({a.sink.castLike(x).broadcastTo({x.sizes(0, 3), 1})}, 3);
  const Term blind = x.reduce<ops::reduce_max>({3}).equals(x.scalar(kNever));
  x = blind.choose(x.scalar(0), x.apply<ops::softmax>());
  x = reach(Probabilities, a.sink ? x.slice(3, 0, -1) : x);
  return ungrouped(a, grouped(a, x).apply<ops::matmul>({a.values.castLike(x).expand({2})})).castLike(a.queries);
}

}  // namespace

Term splitHeads(Term x, int64_t heads) { return x.apply<ops::split_heads>({}, {.iArgs = {heads}}); }
Term mergeHeads(Term x, Term like) { return x.apply<ops::merge_heads>({like.sizes()}); }

void Attention::follow(Term pastKeys, Term pastValues) {
  if (bool(pastKeys) != bool(pastValues)) throw badFile("past keys and past values go together");
  if (!pastKeys) return;
  keys = pastKeys.concat({keys}, 2);
  values = pastValues.concat({values}, 2);
}

Term Attention::queryPositions(Term offset) const {
  const Term own = queries.size(1).count().expand({1});
  return offset ? own + offset.reshape({-1, 1, 1, 1}) : own;
}

Term Attention::scoreShape() const {
  return keys.vector({queries.size(0), queries.size(2), queries.size(1), keys.size(2)});
}

Term Attention::result() const { return swapHeads(visit || softcap > 0 || sink ? stepByStep(*this) : fused(*this)); }

}  // namespace sd::formats::onnx
