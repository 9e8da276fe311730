#include <bit>

#include "formats/onnx/term.h"
#include "ops/declarable/random.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/training.h"
#include "ops/declarable/typing.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

ops::OpArgs seeded(NodeReader& node) {
  if (!node.has("seed")) return {};
  return {.iArgs = {std::bit_cast<int32_t>(node.real("seed", 0))}};
}

template <typename Op, bool kLike>
void draw(NodeReader& node) {
  ops::OpArgs args = seeded(node);
  const bool normal = std::is_same_v<Op, ops::random_normal>;
  args.tArgs = {node.real(normal ? "mean" : "low", 0), node.real(normal ? "scale" : "high", 1)};
  const std::optional<DataType> type = typeAttribute(node, "dtype");
  if (type) args.dArgs = {*type};
  const Term shape = kLike ? input(node, 0).sizes() : integersAttribute(node, "shape");
  shape.apply<Op>({kLike && !type ? input(node, 0).apply<ops::zero_of_type>() : Term()}, args).output();
}

void bernoulli(NodeReader& node) {
  const Term chance = input(node, 0);
  const Term hit = chance.sizes().apply<ops::randomuniform>({}, seeded(node)) < chance.cast(DataType::FLOAT32);
  const std::optional<DataType> type = typeAttribute(node, "dtype");
  (type ? hit.cast(*type) : hit.castLike(chance)).output();
}

// Each sample counts the classes whose running share of the probability does not pass a uniform draw.
void multinomial(NodeReader& node) {
  const Term logits = input(node, 0).cast(DataType::FLOAT32);
  const Term weights = (logits - logits.reduce<ops::reduce_max>({1})).apply<ops::exp>();
  const Term sums = weights.apply<ops::cumsum>({}, {.iArgs = {0, 0, 1}}).expand({1});
  const Term draws =
      logits.vector({logits.size(0), node.integer("sample_size", 1), 1}).apply<ops::randomuniform>({}, seeded(node));
  const Term passed = (sums.slice(2, 0, -1) / sums.slice(2, -1) <= draws).cast(DataType::FLOAT32);
  passed.reduce<ops::reduce_sum>({2})
      .squeeze({2})
      .cast(typeAttribute(node, "dtype").value_or(DataType::INT32))
      .output();
}

void dropout(NodeReader& node) {
  const double statedRatio = node.real("ratio", 0.5);
  node.dismiss("is_test");
  const ops::OpArgs seed = node.has("seed") ? ops::OpArgs{.iArgs = {node.integer("seed")}} : ops::OpArgs();
  const Term x = input(node, 0);
  const Term training = optionalInput(node, 2);
  const NDArray* fixed = training ? node.constant(training.id()) : nullptr;
  const Term given = optionalInput(node, 1);
  const bool isFixed = fixed != nullptr && fixed->lengthOf() == 1;
  if (isFixed && fixed->e<bool>(0)) {
    const std::vector<Term> dropped = x.applyAll(ops::dropout_training::kDef, 2, {given}, seed);
    dropped[0].output();
    if (!node.wantsOutput(1)) return;
    const Term ones = x.scalar(1).fill({x.sizes()});
    return (ones.applyAll(ops::dropout_training::kDef, 2, {given, dropped[1]})[0] > 0).output(1);
  }
  if (!training || isFixed) {
    x.apply<ops::dropout_layer>({given}, ops::DropoutArgs{statedRatio}.encode()).output();
    if (!node.wantsOutput(1)) return;
    // The mask has x's type before opset 10.
    return (node.opset() < 10 ? x.scalar(1) : x.scalar(1).cast(DataType::BOOL)).fill({x.sizes()}).output(1);
  }
  const Term draws = x.sizes().apply<ops::randomuniform>({}, seed);
  const Term ratio = training.choose(given ? given.castLike(draws) : draws.scalar(0.5), draws.scalar(0)).reshape({});
  const Term kept = draws >= ratio;
  kept.choose(x / (1 - ratio).castLike(x), x.scalar(0)).output();
  kept.output(1);
}

constexpr Translator kTranslators[] = {
    {"Bernoulli", bernoulli},
    {"Dropout", dropout, 6},
    {"Multinomial", multinomial},
    {"RandomNormal", draw<ops::random_normal, false>},
    {"RandomNormalLike", draw<ops::random_normal, true>},
    {"RandomUniform", draw<ops::randomuniform, false>},
    {"RandomUniformLike", draw<ops::randomuniform, true>},
};

}  // namespace

std::span<const Translator> randomTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
