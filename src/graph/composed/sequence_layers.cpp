#include "graph/composed/composed.h"
#include "ops/common/rules.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/recurrent.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

// libnd4j's recurrent layers and attention.
namespace sd::graph {
namespace {

using ops::GateFunction;

Term product(Term x, Term y, Term bias = {}) { return x.apply<ops::matmul>({y, {}, bias}); }

Term swapLastTwo(Term x) {
  constexpr int64_t kRest = ops::RelabelArgs::kEllipsis;
  return x.apply<ops::relabel>({}, ops::RelabelArgs{{kRest, 0, 1}, {kRest, 1, 0}}.encode());
}

// Puts weights whose last axis holds a block for each gate into the forms of ops/declarable/recurrent.h.
struct GateWeights {
  int64_t directions;
  Term units;

  /// [directions, rows, gates, units], with the gates in another order.
  Term blocks(Term w, const Term::Integers& order) const {
    return w.reshape({directions, -1, std::ssize(order), units}).gather(w.vector({order.begin(), order.end()}), 2);
  }
  Term perDirection(Term w, const Term::Integers& order) const {
    return w ? blocks(w, order).reshape({directions, -1}) : w;
  }
  Term weighted(Term x, Term w, Term bias, const Term::Integers& order) const {
    const Term matrix = blocks(w, order).permute({1, 0, 2, 3}).reshape({w.size(-2), -1});
    return product(x, matrix, bias ? perDirection(bias, order).reshape({-1}) : bias);
  }
  Term recurrent(Term w, const Term::Integers& order) const {
    // The fast kernel packs only dense weights.
    return blocks(w, order).permute({0, 2, 3, 1}).reshape({directions, -1, units}).apply<ops::copy>();
  }
};

ops::RecurrentArgs lstmArgs(const ops::OpArgs& given, int64_t directions, bool reverse) {
  using enum GateFunction::Kind;
  ops::RecurrentArgs args{.reverse = reverse, .clip = given.t(0, 0), .clipsCell = true};
  for (int64_t direction = 0; direction < directions; ++direction) {
    size_t next = 1;
    for (size_t i = 2; i < 5; ++i) {
      GateFunction& function = args.functions.emplace_back(ops::enumArgument(given, i, Softplus, "an activation"));
      const bool hasBeta = function.kind == Affine || function.kind == ScaledTanh;
      if (hasBeta || function.kind == LeakyRelu || function.kind == ThresholdedRelu || function.kind == Elu) {
        function.alpha = given.t(next++);
      }
      if (hasBeta) function.beta = given.t(next++);
      if (function.kind == HardSigmoid) function = {HardSigmoid, 0.2, 0.5};
    }
  }
  return args;
}

Results lstmLayer(const Use& u) {
  enum Format { kTimeFirst, kBatchFirst, kTimeLast, kDirectionAxis };
  enum Way { kForward, kBackward, kSummed, kJoined, kApart };
  const int64_t format = ops::inRange(u.args.i(0), kTimeFirst, kDirectionAxis, "the format");
  const int64_t way = ops::inRange(u.args.i(1), kForward, kApart, "the direction");
  Term given[5];
  for (size_t i = 0, next = 3; i < std::size(given); ++i) given[i] = u.args.b(i, false) ? u[next++] : Term();
  const auto [bias, lengths, hidden, cell, peepholes] = given;

  const GateWeights weights{way < kSummed ? 1 : 2, u[2].size(-2)};
  const auto state = [&](Term s) { return s && way < kSummed ? s.expand({0}) : s; };
  const Term x = format == kBatchFirst ? u[0].permute({1, 0, 2}) : format == kTimeLast ? u[0].permute({2, 0, 1}) : u[0];
  // Going only backwards, libnd4j takes a shorter sequence to lie at the end of the time axis.
  const auto flipped = [&](Term t) { return way == kBackward && lengths ? u.call("reverse", {t}, {.iArgs = {0}}) : t; };
  const Term::Integers order{0, 3, 1, 2};
  const std::vector<Term> steps =
      weights.weighted(flipped(x), u[1], bias, order)
          .applyAll(ops::lstm_steps::kDef, 3,
                    {weights.recurrent(u[2], order),
                     {},
                     lengths ? lengths.cast(DataType::INT32) : lengths,
                     state(hidden),
                     state(cell),
                     weights.perDirection(peepholes, {0, 2, 1})},
                    lstmArgs(u.args, weights.directions, way == kBackward && !lengths).encode());

  Term y = way == kSummed   ? steps[0].at(1, 0) + steps[0].at(1, 1)
           : way == kJoined ? steps[0].at(1, 0).concat({steps[0].at(1, 1)}, -1)
           : way == kApart  ? steps[0]
                            : flipped(steps[0]).squeeze({1});
  if (format == kBatchFirst) y = y.permute({1, 0, 2});
  if (format == kTimeLast) y = y.permute({1, 2, 0});
  Results results;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (u.args.b(5 + i, i == 0)) results.push_back(i == 0 ? y : way < kSummed ? steps[i].squeeze({0}) : steps[i]);
  }
  if (results.empty()) throw badArgument("its flags ask for no result");
  return results;
}

Results gru(const Use& u) {
  const GateWeights weights{1, u[3].size(0)};
  const Term::Integers order{1, 0, 2};
  const Term x = weights.weighted(u[0], u[2], u[4], order);
  return x
      .applyAll(ops::gru_steps::kDef, 2, {weights.recurrent(u[3], order), {}, {}, u[1].expand({0})},
                ops::RecurrentArgs{.variant = true}.encode())[0]
      .squeeze({1});
}

Results gruCell(const Use& u) {
  const Term gates = product(u[0].concat({u[1]}, 1), u[2], u[4]).apply<ops::sigmoid>();
  const std::vector<Term> halves = gates.applyAll(ops::split::kDef, 2, {}, {.iArgs = {2, 1}});
  const Term candidate = product(u[0].concat({halves[0] * u[1]}, 1), u[3], u[5]).apply<ops::tanh>();
  return {halves[0], halves[1], candidate, halves[1] * u[1] + (1 - halves[1]) * candidate};
}

Term penalty(Term allowed, Term like) { return allowed.cast(DataType::BOOL).choose(like.scalar(0), like.scalar(-1e9)); }

// All have their features before their time. Gives the result, and the weights if the arguments ask for them.
Results attend(const ops::OpArgs& args, Term q, Term k, Term v, Term keyMask) {
  Term queries = swapLastTwo(q);
  if (args.i(0, 1) != 0) queries = queries * q.size(-2).castLike(q).apply<ops::rsqrt>();
  const Term mask =
      keyMask ? penalty(keyMask, q).reshape({keyMask.size(0), q.sizes(1, -1) * 0 + 1, keyMask.size(1)}) : keyMask;
  if (args.i(1, 0) == 0) return swapLastTwo(queries.apply<ops::attention>({k, swapLastTwo(v), mask}));
  const Term weights = swapLastTwo((mask ? product(queries, k) + mask : product(queries, k)).apply<ops::softmax>());
  return {product(v, weights), weights};
}

Results attendWithHeads(const Use& u) {
  const auto project = [&](size_t i) {
    const Term w = u[3 + i];
    const Term rows = product(swapLastTwo(u[i]), swapLastTwo(w.reshape({-1, w.size(2)})));
    return rows.reshape({rows.sizes(0, 2), w.sizes(0, 2)}).permute({0, 2, 3, 1});
  };
  Results results = attend(u.args, project(0), project(1), project(2), u.optional(7));
  const Term heads = results[0].permute({0, 3, 1, 2});
  results[0] = swapLastTwo(product(heads.reshape({heads.sizes(0, 2), u[6].size(0)}), u[6]));
  return results;
}

Results attendTimeFirst(const Use& u) {
  const auto given = [&](size_t i) { return u.known(i) != nullptr && u.known(i)->isEmpty() ? Term() : u.optional(i); };
  Term logits = product(u[0], swapLastTwo(given(2) ? u[2] : u[1])) * u.args.t(0, 1);
  Term allowed = given(4) ? u[4].cast(DataType::BOOL).expand({-2}) : Term();
  if (u.args.b(0, false)) allowed = allowed & (logits.positions(-1) <= logits.positions(-2));
  if (allowed) logits = logits + penalty(allowed, logits);
  Term weights = logits.apply<ops::softmax>();
  if (u.args.b(1, false) && u.args.t(1, 0) > 0) weights = u.call("dropout", {weights}, {.tArgs = {1 - u.args.t(1)}});
  const Term y = product(weights, u[1]);
  return {given(3) ? y * u[3].castLike(y).expand({-1}) : y, weights, logits};
}

// clang-format off
constexpr ComposedOp kOps[] = {
    {"lstmLayer", "x, wx, wr, and those that the flags name: an LSTM layer; see docs/samediff.md", 3, 8, lstmLayer},
    {"gru", "x, h0, wx, wh, bias: a GRU layer over x's first axis", 5, 5, gru},
    {"gruCell", "x, h, wru, wc, bru, bc: one step's reset gate, update gate, candidate and state", 6, 6, gruCell},
    {"dot_product_attention", "q, k, v, mask?: attention, with features before time. I: scaled, withWeights", 3, 4,
     [](const Use& u) { return attend(u.args, u[0], u[1], u[2], u.optional(3)); }},
    {"multi_head_dot_product_attention",
     "q, k, v, wq, wk, wv, wo, mask?: projected attention, with features before time. I: scaled, withWeights", 7, 8,
     attendWithHeads},
    {"dot_product_attention_v2",
     "q, v, k?, queryMask?, valueMask?: the result, weights and logits. T: scale = 1, dropout = 0. B: causal, training",
     2, 5, attendTimeFirst},
};
// clang-format on

}  // namespace

ComposedOps composedSequenceLayers() { return kOps; }

}  // namespace sd::graph
