#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

constexpr int kMaxScalings = 3;

bool isPlainMatmul(const Node* node) {
  if (!isCall(node, ops::matmul::kDef, 2)) return false;
  const auto args = ops::MatmulArgs::from(node->args);
  return !args.transposeX && !args.transposeY && !args.transposeResult && !args.activation;
}

// Turns permute(scale(k)) into scale(permute(k)), which puts the scale where the pattern looks for it.
void liftScaleOverPermute(Rewriter& graph, ValueId value) {
  Node* permute = graph.producer(value);
  const std::optional<AxisOrder> order = permutationOf(graph, permute);
  if (!order || graph.soleConsumer(value) == nullptr || graph.soleConsumer(permute->inputs[0]) == nullptr) return;
  Node* scale = graph.producer(permute->inputs[0]);
  const std::optional<Scaling> scaling = scalingOf(graph, scale);
  if (!scaling) return;
  const ValueId permuted = graph.insertBefore(*permute, ops::permute::kDef, {scaling->value}, {.iArgs = *order});
  graph.setRank(permuted, static_cast<int>(order->size()));
  std::vector<ValueId> inputs = scale->inputs;
  std::ranges::replace(inputs, scaling->value, permuted);
  graph.change(*permute, *scale->op, inputs, {});
  graph.remove(*scale);
}

// Walks from the last matmul back to q and k.
class Matcher {
 public:
  explicit Matcher(Rewriter& graph) : graph_(graph) {}

  // `mask` is kNoValue if `scores` go straight into the softmax.
  bool fuse(Node& last, Node& softmax, ValueId scores, ValueId mask) {
    reversed_ = {&last, &softmax};
    if (mask != kNoValue) reversed_.push_back(graph_.producer(softmax.inputs[0]));
    scores = skipScalings(scores);
    Node* product = graph_.soleUseOf(ops::matmul::kDef, scores);
    if (!isPlainMatmul(product)) return false;
    reversed_.push_back(product);
    scale_ *= ops::MatmulArgs::from(product->args).alpha;
    std::vector<ValueId> inputs;
    for (const ValueId operand : product->inputs) {
      liftScaleOverPermute(graph_, operand);
      inputs.push_back(skipScalings(operand));
    }
    inputs.push_back(last.inputs[1]);
    if (mask != kNoValue) inputs.push_back(mask);
    const ops::AttentionArgs args{scale_, ops::SoftmaxArgs::from(softmax.args).axis};
    return graph_.fuse({reversed_.rbegin(), reversed_.rend()}, ops::attention::kDef, inputs, args.encode()) != nullptr;
  }

 private:
  ValueId skipScalings(ValueId value) {
    for (int i = 0; i < kMaxScalings && graph_.soleConsumer(value) != nullptr; ++i) {
      const std::optional<Scaling> scaling = scalingOf(graph_, graph_.producer(value));
      if (!scaling) break;
      reversed_.push_back(graph_.producer(value));
      scale_ *= scaling->factor;
      value = scaling->value;
    }
    return value;
  }

  Rewriter& graph_;
  std::vector<Node*> reversed_;
  double scale_ = 1;
};

}  // namespace

void fuseAttention(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (!isPlainMatmul(&node) || ops::MatmulArgs::from(node.args).alpha != 1) return;
    Node* softmax = graph.soleUseOf(ops::softmax::kDef, node.inputs[0]);
    if (!isCall(softmax, ops::softmax::kDef, 1)) return;
    const auto fuse = [&](ValueId scores, ValueId mask) { return Matcher(graph).fuse(node, *softmax, scores, mask); };
    const Node* masking = graph.soleUseOf(ops::add::kDef, softmax->inputs[0]);
    isCall(masking, ops::add::kDef, 2) ? eitherWay(*masking, fuse) : fuse(softmax->inputs[0], kNoValue);
  });
}

}  // namespace sd::graph
