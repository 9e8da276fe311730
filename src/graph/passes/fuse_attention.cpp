#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/normalization.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using ops::AttentionArgs;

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

// Walks from the last matmul back to q and k. Each guess at which operand is the mask goes on in a copy.
class Matcher {
 public:
  Matcher(Rewriter& graph, Node& last) : graph_(graph), reversed_{&last} {
    inputs_[AttentionArgs::kValues] = last.inputs[1];
  }

  bool fromWeights(ValueId weights) {
    weights = skipNanGuard(skipCast(weights));
    Node* softmax = graph_.producer(weights);
    if (!isCall(softmax, ops::softmax::kDef, 1)) return false;
    reversed_.push_back(softmax);
    args_.softmaxAxis = ops::SoftmaxArgs::from(softmax->args).axis;
    return fromMasks(skipCast(softmax->inputs[0]), AttentionArgs::kLateMask);
  }

 private:
  // `latest` is the last of the op's masks that is still free.
  bool fromMasks(ValueId scores, size_t latest) {
    if (Node* node = graph_.soleUseOf(ops::select::kDef, scores); isCall(node, ops::select::kDef, 3)) {
      const auto fillFrom = [&](size_t fill) {
        Matcher guess = after(node);
        guess.inputs_[AttentionArgs::kCondition] = node->inputs[0];
        guess.inputs_[AttentionArgs::kFill] = node->inputs[fill];
        guess.args_.fillsWhere = fill == 1;
        return guess.fromMasks(node->inputs[3 - fill], AttentionArgs::kMask);
      };
      return latest >= AttentionArgs::kFill && (fillFrom(1) || fillFrom(2));
    }
    if (Node* node = graph_.soleUseOf(ops::add::kDef, scores); isCall(node, ops::add::kDef, 2)) {
      return latest >= AttentionArgs::kMask && eitherWay(*node, [&](ValueId inner, ValueId mask) {
               // The first mask comes free with the product, so it is the one to use if it can be.
               return withMask(node, AttentionArgs::kMask, mask).fromProduct(inner) ||
                      (latest == AttentionArgs::kLateMask && withMask(node, latest, mask).fromMasks(inner, latest - 1));
             });
    }
    return fromProduct(scores);
  }

  bool fromProduct(ValueId scores) {
    Node* product = graph_.soleUseOf(ops::matmul::kDef, skipScalings(scores));
    if (!isPlainMatmul(product)) return false;
    reversed_.push_back(product);
    args_.scale *= ops::MatmulArgs::from(product->args).alpha;
    for (const size_t i : {AttentionArgs::kQueries, AttentionArgs::kKeys}) {
      liftScaleOverPermute(graph_, product->inputs[i]);
      inputs_[i] = skipScalings(product->inputs[i]);
    }
    while (inputs_.back() == kNoValue) inputs_.pop_back();
    return graph_.fuse({reversed_.rbegin(), reversed_.rend()}, ops::attention::kDef, inputs_, args_.encode()) !=
           nullptr;
  }

  Matcher after(Node* node) const {
    Matcher guess = *this;
    guess.reversed_.push_back(node);
    return guess;
  }

  Matcher withMask(Node* node, size_t input, ValueId mask) const {
    Matcher guess = after(node);
    guess.inputs_[input] = mask;
    return guess;
  }

  // Exporters write casts to the type that the scores already have.
  ValueId skipCast(ValueId value) {
    Node* cast = graph_.soleUseOf(ops::cast::kDef, value);
    if (!isCall(cast, ops::cast::kDef, 1)) return value;
    const DataType type = dataTypeFromNumber(cast->args.i(0));
    if (args_.type.value_or(type) != type) return value;
    args_.type = type;
    reversed_.push_back(cast);
    return cast->inputs[0];
  }

  // select(isnan(p), 0, p), which PyTorch puts after the softmax of scaled_dot_product_attention.
  ValueId skipNanGuard(ValueId value) {
    Node* guard = graph_.soleUseOf(ops::select::kDef, value);
    if (!isCall(guard, ops::select::kDef, 3)) return value;
    Node* test = graph_.soleUseOf(ops::isnan::kDef, guard->inputs[0]);
    const ValueId weights = guard->inputs[2];
    const NDArray* zero = graph_.constant(guard->inputs[1]);
    const bool zeroes = zero != nullptr && zero->rankOf() <= 2 && zero->lengthOf() == 1 && zero->e<double>(0) == 0;
    if (!zeroes || !isCall(test, ops::isnan::kDef, 1) || test->inputs[0] != weights) return value;
    args_.zeroesNanRows = true;
    reversed_.insert(reversed_.end(), {guard, test});
    return weights;
  }

  ValueId skipScalings(ValueId value) {
    for (int i = 0; i < kMaxScalings && graph_.soleConsumer(value) != nullptr; ++i) {
      const std::optional<Scaling> scaling = scalingOf(graph_, graph_.producer(value));
      if (!scaling) break;
      reversed_.push_back(graph_.producer(value));
      args_.scale *= scaling->factor;
      value = scaling->value;
    }
    return value;
  }

  Rewriter& graph_;
  std::vector<Node*> reversed_;
  std::vector<ValueId> inputs_ = std::vector(AttentionArgs::kLateMask + 1, kNoValue);
  AttentionArgs args_;
};

}  // namespace

void fuseAttention(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (!isPlainMatmul(&node) || ops::MatmulArgs::from(node.args).alpha != 1) return;
    Matcher(graph, node).fromWeights(node.inputs[0]);
  });
}

}  // namespace sd::graph
