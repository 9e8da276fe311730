#include "formats/onnx/attending.h"
#include "formats/onnx/term.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/transformer.h"
#include "ops/declarable/unary.h"

namespace sd::formats::onnx {
namespace {

void limitWindow(NodeReader& node, Attention& a, Term offset) {
  const Term query = a.queryPositions(offset);
  const auto reach = [&](std::string_view name) {
    return static_cast<double>(std::min(node.integer(name, -1), kMaxElements));
  };
  if (node.flag("is_causal")) a.visible = a.visible & (a.keyPositions() <= query);
  if (const double left = reach("left_window_size"); left >= 0)
    a.visible = a.visible & (a.keyPositions() >= query - left);
  if (const double right = reach("right_window_size"); right >= 0) {
    a.visible = a.visible & (a.keyPositions() <= query + right);
  }
}

void attention(NodeReader& node) {
  node.dismiss("softmax_precision");  // sums are never narrower than f32
  const Term given = input(node, 0);
  const int64_t keyHeads = node.integer("kv_num_heads", 0);
  Attention a{splitHeads(given, node.integer("q_num_heads", 0)), swapHeads(splitHeads(input(node, 1), keyHeads)),
              swapHeads(splitHeads(input(node, 2), keyHeads)), node.real("scale", 0), node.real("softcap", 0)};
  const Term past = optionalInput(node, 4);
  a.follow(past, optionalInput(node, 5));
  a.keys.output(1);
  a.values.output(2);
  if (const Term mask = optionalInput(node, 3)) {
    // From opset 24 on, a short mask hides the last keys rather than broadcasting.
    a.bias = mask.apply<ops::additive_mask>({given.scalar(0), node.opset() >= 24 ? a.keys.size(2) : mask.size(-1)});
  }
  const Term lengths = optionalInput(node, 6);
  if (lengths) a.visible = a.keyPositions() < lengths.reshape({-1, 1, 1, 1});
  limitWindow(node, a, past ? past.size(2) : lengths ? lengths - a.queries.size(1) : Term());
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) throw unsupported("qk_matmul_output_mode = {}", shown);
  if (node.wantsOutput(3)) {
    a.visit = [&](Attention::Stage stage, Term scores) {
      if (static_cast<int64_t>(stage) == shown) scores.castLike(given).output(3);
      return scores;
    };
  }
  mergeHeads(a.result(), given).output();
}

void flexAttention(NodeReader& node) {
  const std::optional<DataType> precision = typeAttribute(node, "softmax_precision");
  Attention a{swapHeads(input(node, 0)), input(node, 1), input(node, 2), node.real("scale", 0)};
  if (node.has("score_mod") || node.has("prob_mod")) {
    a.visit = [&](Attention::Stage stage, Term x) {
      const std::string_view name = stage == Attention::Stage::Scaled ? "score_mod" : "prob_mod";
      if ((stage != Attention::Stage::Scaled && stage != Attention::Stage::Probabilities) || !node.has(name)) return x;
      const std::vector<ValueId> results = node.emitSubgraph(name, {(precision ? x.cast(*precision) : x).id()});
      if (results.size() != 1) throw badFile("{} must have one output", name);
      return Term(node, results[0]).castLike(x);
    };
  }
  swapHeads(a.result()).output();
}

void rotaryEmbedding(NodeReader& node) {
  const Term x = input(node, 0);
  const Term heads = splitHeads(x, node.integer("num_heads", 0));
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const Term pairs = (rotated != 0 ? x.vector({rotated}) : heads.size(3)) / 2;
  const Term positions = optionalInput(node, 3);
  const auto table = [&](size_t i) {
    const Term rows = positions ? input(node, i).gather(positions) : input(node, i);
    return rows.reshape({rows.sizes(0, -1), pairs});
  };
  mergeHeads(heads.apply<ops::rotary_embedding>({table(1), table(2)}, {.bArgs = {node.flag("interleaved")}}), x)
      .output();
}

void linearAttention(NodeReader& node) {
  node.dismiss("chunk_size");
  const auto [gated, delta] = node.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  if (bool(optionalInput(node, 4)) != gated || bool(optionalInput(node, 5)) != delta) {
    throw badFile("its decay and beta inputs do not suit its update_rule");
  }
  const int64_t heads = node.integer("kv_num_heads");
  const Term queries = input(node, 0);
  const std::vector<Term> results =
      splitHeads(queries, node.integer("q_num_heads"))
          .applyAll(ops::linear_attention::kDef, 2,
                    {splitHeads(input(node, 1), heads), splitHeads(input(node, 2), heads), optionalInput(node, 3),
                     gated ? splitHeads(input(node, 4), heads) : Term(), delta ? input(node, 5).expand({3}) : Term()},
                    {.tArgs = {node.real("scale", 0)}});
  mergeHeads(results[0], queries).output();
  results[1].output(1);
}

void causalConv(NodeReader& node) {
  const Term x = input(node, 0);
  const Term weights = input(node, 1);
  const Term history = weights.size(2) - 1;
  const Term past = optionalInput(node, 3);
  const Term padded = past ? past.reshape({x.sizes(0, 2), history}).concat({x}, 2) : x.pad(history, 0, {2});
  ops::ConvArgs args{.weightFormat = ops::WeightFormat::ChannelsFirst};
  for (const size_t axis : {1, 2}) args.window[axis].kernel = 0;
  if (node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    args.activation = {Activation::Kind::Swish};
  }
  padded.expand({2})
      .apply<ops::depthwise_conv2d>({weights.expand({0}), optionalInput(node, 2)},
                                    args.encode(ops::depthwise_conv2d::kDef))
      .squeeze({2})
      .output();
  padded.slice(2, x.size(2)).output(1);
}

constexpr Translator kTranslators[] = {
    {"Attention", attention},
    {"CausalConvWithState", causalConv},
    {"LinearAttention", linearAttention},
    {"RotaryEmbedding", rotaryEmbedding},
    {"ai.onnx.preview.FlexAttention", flexAttention},
};

}  // namespace

std::span<const Translator> attentionTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
